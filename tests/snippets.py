"""Run the code under a page's charts and tables, and compare its numbers with the page's."""

import json
import pickle
import re
import subprocess
import sys

import numpy as np

from epochal.pipeline.report.chart import Chart
from epochal.pipeline.report.numbers import from_log10, number
from epochal.pipeline.report.page import Figure, Section, Table

RUNNER = """
import json, pickle, sys
import matplotlib, numpy
matplotlib.use("agg")
from matplotlib import pyplot
results = []
for snippet in json.load(sys.stdin):
    scope = {}
    exec(snippet, scope)
    pyplot.close("all")
    arrays = getattr(scope["data"], "variables", scope["data"])
    results.append({name: numpy.asarray(array) for name, array in arrays.items()})
with open(sys.argv[1], "wb") as file:
    pickle.dump(results, file)
"""
NUMBER = re.compile(r"−?\d[\d,.]*(?:×10[⁻⁰¹²³⁴⁵⁶⁷⁸⁹]+)?")


def with_code(page):
    """Every chart and table. Of the picker's, one of those whose code differs in numbers alone."""
    picked = (
        [section for point in page.picker.points.values() for section in point]
        if page.picker
        else []
    )
    picked += page.picker.focus.sections if page.picker and page.picker.focus else []
    alike = {re.sub(r"[\d.]+", "", each.code): each for each in shown(picked)[::-1]}
    return [*shown([Section("", page.opening), *page.sections]), *alike.values()]


def shown(sections):
    elements = [each for section in sections for each in section.elements]
    elements = [c for e in elements for c in (e.charts if isinstance(e, Figure) else [e])]
    assert not [each.title for each in elements if isinstance(each, Chart) and not each.code]
    return [each for each in elements if isinstance(each, Chart | Table) and each.code]


def check(page, folder, scratch):
    """Run the snippets in a fresh interpreter, each with no names defined. Return their number.

    They run in another folder than the page's, which is filled in as a browser does.
    """
    elements = with_code(page)
    where = f"folder = {json.dumps(str(folder))}"
    snippets = [page.snippet(each).replace('folder = "."', where) for each in elements]
    command = [sys.executable, "-c", RUNNER, "results.pickle"]
    subprocess.run(command, input=json.dumps(snippets), text=True, cwd=scratch, check=True)
    results = pickle.loads((scratch / "results.pickle").read_bytes())
    for element, data in zip(elements, results, strict=True):
        numeric = {
            name: a.astype(float).ravel() for name, a in data.items() if a.dtype.kind in "fi"
        }
        if isinstance(element, Chart):
            check_chart(element, numeric)
        else:
            check_table(element, numeric)
    return len(elements)


def check_chart(chart, data):
    """Each curve, each end of the error bars, each arrow and each heat map is in one variable."""
    data = {n: 10 ** a.clip(max=300) if "log10" in n else a for n, a in data.items()}
    for layer in chart.layers:
        for part in ("y", "low", "high", "heights", "dx", "dy") if hasattr(layer, "role") else ():
            check_part(chart, layer, part, data)
        check_part(chart, layer, "values", data)


def check_part(chart, layer, part, data):
    drawn = np.asarray(getattr(layer, part, None), float).ravel()
    drawn = drawn[np.isfinite(drawn) & (drawn != 0) & (drawn != 1)]  # reference lines, and starts
    if chart.title.startswith("Histogram") and part == "y":  # curves are cut off below the plot
        drawn = drawn[drawn > chart.y_limits[0]]
    if len(drawn):
        is_in = (np.isclose(drawn[:, None], np.unique(a), 1e-9, 1e-15) for a in data.values())
        assert any(close.any(axis=1).all() for close in is_in), (chart.title, layer.label, part)


def check_table(table, data):
    """Each number in a cell is that of some variable, as the page would write it."""
    written = set()
    for name, values in data.items():
        write = from_log10 if "log10" in name else number
        for value in np.unique(values[np.isfinite(values)]):
            written |= {number(int(value)), *(write(value, digits) for digits in range(2, 8))}
    for header, cells in zip(table.headers, zip(*table.rows, strict=True), strict=True):
        if header not in ("Schema", "Quantity", "Equation", "For small q"):
            text = " ".join(cell if isinstance(cell, str) else number(cell) for cell in cells)
            assert set(NUMBER.findall(text)) <= written, (table.title, header)

"""Put together the report of a variable-length store."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from ..analysis.point_table import PointTable, PointView, and_limits
from ..model import Point
from ..report.grid import evenly_spaced, left_out, picker
from ..report.numbers import interval, number
from ..report.page import Element, Finding, Page, Section, Table, Text
from . import charts
from .description import PAPER_TITLE

GROUPS = ("trajectories", "convergence", "mixing", "bias")
MOST_PANELS, MOST_ROWS = 6, 30
_TERMS = (
    "A share is of the whole population. A schema is a pattern of bits, in which * is any bit and "
    "# any tail. The curves of an infinite population, and the fixed point that it tends to, are "
    f"from Stephens, Poli, Wright and Rowe, {PAPER_TITLE}."
)


def page(
    store: xr.DataTree,
    points: list[Point],
    advice: Callable[[list[Point], int], Iterable[str]],
    selects: bool,
) -> Page:
    """Return the report. ``selects`` says whether there are fitness rules."""
    groups = {name: PointTable(store[name].to_dataset(), name) for name in GROUPS}
    indices = groups["bias"].indices(points)
    caveats = advice([groups["bias"].point(index) for index in indices], 0)
    overview = list(_bias_by_size(groups["bias"], indices))
    means = PointView(groups["trajectories"], indices[-1])
    picture = charts.shares(means, "schema", "Strings and schemata")
    return Page(
        "Variable-length GA",
        opening=[
            replace(picture, title=picture.title + means.table.at(means.index, ()), wide=True),
            Text(_TERMS),
        ],
        findings=_findings(groups),
        notes=[*(Finding(text, "warning") for text in caveats), *_notes(groups)],
        sections=[Section("Finite-population bias against M", overview)] if overview else [],
        picker=picker(groups["bias"], indices, lambda index: _point(groups, index, selects)),
    )


def _notes(groups: Mapping[str, PointTable]) -> Iterator[Finding]:
    """Yield what limits the measurements or the theory."""
    if int(groups["trajectories"]["runs"].max()) < 2:
        yield Finding("One run at each point gives no intervals. Raise replicates.")
    if np.isnan(groups["bias"]["predicted_bias"]).all():
        yield Finding(
            "Fitness is not flat. The exact trajectory holds, but the fixed point and the "
            "formulas for mixing rates and bias do not apply."
        )


def _findings(groups: Mapping[str, PointTable]) -> list[Finding]:
    """Return how many runs ended early, and how the others compare with the theory."""
    means, rates, bias = (groups[name] for name in ("trajectories", "mixing", "bias"))
    found = []
    if stopped := int(np.nansum(means["stopped"])):
        text = (
            f"{stopped:,} of {int(means['runs'].sum()):,} runs ended early, with every string's "
            "fitness 0. Later means are over the surviving runs only."
        )
        found.append(Finding(text, "warning"))

    gaps = abs(means["proportion"] - means["exact_proportion"])
    gaps = np.fmax.reduce(gaps.reshape(means.count, -1), axis=1)
    if len(sizes := np.unique(means["M"][gaps >= 0])):
        ends = {M: np.nanmax(gaps[means["M"] == M]) for M in sizes[[0, -1]].tolist()}
        listed = " and ".join(f"{number(gap)} at M = {M:,}" for M, gap in ends.items())
        text = f"Mean shares differ from an infinite population's by at most {listed}"
        found.append(Finding(f"{text}, sampling error included."))

    meaning = "The mixing rate is how fast crossover evens out a bit among strings of all lengths."
    found += _coverage(rates, "rate", "finite_rate", meaning, "loci and points")
    # Each point's own last generation, since their runs can differ in length.
    last = (np.isfinite(bias["bias"]) * np.arange(bias["bias"].shape[1])).max(axis=1)
    final = np.flatnonzero(last), last[last > 0]
    meaning = "The bias is how far the mean of the runs ends from an infinite population's share."
    found += _coverage(bias, "bias", "predicted_bias", meaning, "points", final)
    return found


def _coverage(
    data: PointTable, name: str, formula: str, what: str, of: str, part: Any = ()
) -> list[Finding]:
    low, high, predicted = (data[key][part] for key in (f"{name}_low", f"{name}_high", formula))
    if not (judged := int(np.isfinite(low + high + predicted).sum())):
        return []
    inside = int(((low - 1e-12 <= predicted) & (predicted <= high + 1e-12)).sum())
    text = (
        f"{what} The theory for finite M lies within the measured 95% interval at {inside:,} of "
        f"{judged:,} {of}."
    )
    return [Finding(text)]


def _bias_by_size(bias: PointTable, indices: list[int]) -> Iterator[Element]:
    if "M" not in bias.varied:
        return
    others = [name for name in bias.varied if name != "M"]
    slices = bias.groups(others, indices)
    for first, *_ in evenly_spaced(slices, MOST_PANELS):
        yield charts.bias_by_size(PointView(bias, first, "M"), bias.label(first, others) or "Bias")
    yield from left_out(len(slices), MOST_PANELS, "The group bias holds all.")


def _point(groups: Mapping[str, PointTable], index: int, selects: bool) -> list[Section]:
    means, convergence, mixing, bias = (PointView(groups[name], index) for name in GROUPS)
    trajectories = [
        charts.shares(means, "schema", "Strings and schemata"),
        charts.shares(means, "length", "Lengths"),
        *([charts.mean_fitness(means)] if selects else []),
    ]
    if np.isfinite(convergence["fixed_point"]).all():
        trajectories.append(charts.distance(convergence))
    sections = [Section("Trajectories", [*trajectories, _last_shares(means, convergence)])]
    if np.isfinite(mixing["shortest"]).any():
        sections.append(Section("Mixing", [charts.mixing(mixing)]))
    drift = [charts.bias_over_time(bias), charts.length_diversity(bias)]
    return [*sections, Section("Finite size", drift)]


def _last_shares(means: PointView, convergence: PointView) -> Table:
    last = int(np.flatnonzero(means["samples"] > 0)[-1])
    count = len(means["schema"])
    columns = np.sort(np.argsort(-means["proportion"][last], kind="stable")[:MOST_ROWS])
    rows = [
        [
            charts.schema_label(means["schema"][column]),
            means["proportion"][0, column],
            interval(*means.limits("proportion", (last, column))),
            means["exact_proportion"][last, column],
            convergence["fixed_point"][column],
        ]
        for column in columns
    ]
    return Table(
        ["Schema", "At the start", "Mean of runs (95%)", "Infinite population", "Fixed point"],
        rows,
        title=f"Shares in generation {means['generation'][last]:,}",
        caption=f"The {MOST_ROWS} commonest of {count:,}." if count > MOST_ROWS else "",
        code=means.code(*and_limits("proportion"), "exact_proportion"),
    )

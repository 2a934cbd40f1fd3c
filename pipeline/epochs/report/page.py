"""The report of a GA with epochs: findings, an overview of the grid, and each point's plots."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import xarray as xr

from ...analysis.point_table import PointTable, PointView
from ...model import Point
from ...report.curves import main_axis
from ...report.entries import Entries
from ...report.grid import evenly_spaced, left_out, picker
from ...report.page import ANY_OTHER, Element, Focus, Page, Picker, Section, Text
from ...report.quantities import panels
from ...spelling import in_words
from ..analyses.threshold import mutation_dimension
from ..charts import durations, fitness, losses
from ..charts.agreement import agreement, comparable
from ..charts.quantities import PREFERRED_AXES, across, by_epoch
from ..predictions import Predictions
from . import tables
from .findings import findings
from .notes import notes
from .opening import opening
from .setting import ReportSetting
from .verdicts import RULE, SECTION, verdicts

GROUPS = ("traces", "fitness", "durations", "destabilization", "optimum")
MOST_PANELS = 6
LONG_EPOCH = 100
MOST_DISTRIBUTIONS = 400
"""The epochs whose durations are drawn, over all points. A point has two at least."""
MOST_FOLLOWED = 50
_CENSORING = (
    "A visit is censored if its run ends first. The Kaplan-Meier curve is the share of visits that "
    "outlast each time, where a censored one counts for as long as it was seen."
)
_THRESHOLD = (
    "Above its error threshold, or critical mutation rate, an epoch is soon lost. Times to loss "
    "count only steady generations, in which the epoch has settled."
)
_STEADY = (
    "A generation is steady once the top class has reached its usual size, if the run has never "
    "been in a higher epoch. A recovery is the return to an epoch after its loss."
)


def page(model: ReportSetting, store: xr.DataTree, points: list[Point]) -> Page:
    """Return the report of a store, with these points in its picker."""
    groups = {n: PointTable(store[n].to_dataset(), n) for n in store.children if "runs" in store[n]}
    groups["traces"] = PointTable(
        store["traces"].to_dataset(), "traces", runs=groups["fitness"].dataset["runs"]
    )
    times = groups["destabilization"]
    with_runs = np.flatnonzero(times["runs"] > 0).tolist()
    predictions = {index: model.predictions(times.point(index)) for index in with_runs}
    overview = {
        SECTION: _against_theory(groups, predictions),
        "Error threshold": _threshold(groups, model),
        "Time to the optimum": _optimum(groups["optimum"], model.stop),
    }
    shown = {title: list(elements) for title, elements in overview.items()}
    indices = _clearest_first(groups["durations"], predictions, points)
    for table in groups.values():
        table.expect_views_of(indices)
    has_refined = any(not each.why_not("refined", "level") for each in predictions.values())
    return Page(
        "",
        opening=opening(groups, _contrasting(times, indices), has_refined=has_refined),
        findings=findings(groups, predictions, model),
        notes=notes(groups, predictions, model),
        sections=[Section(title, elements) for title, elements in shown.items() if elements],
        picker=_picker(groups, predictions, indices) if points else None,
    )


def _against_theory(
    groups: Mapping[str, PointTable], predictions: Mapping[int, Predictions]
) -> Iterator[Element]:
    if any(verdicts(groups, predictions)):
        yield Text(RULE)
    for group, name in (("durations", "mean_duration"), ("destabilization", "mean_time")):
        table = groups[group]
        if table.count > 1 and comparable(table, name).any():
            yield agreement(table, name)


def _threshold(groups: Mapping[str, PointTable], model: ReportSetting) -> Iterator[Element]:
    times, forms = groups["destabilization"], model.mutation_forms
    along = mutation_dimension(times.dataset, forms)
    if along not in times.varied or not (times["steady_losses"] > 0).any():
        return
    thresholds = groups["threshold"]
    others = [name for name in thresholds.sizes if name != "M"]
    has_runs, has_losses = times["runs"] > 0, times["steady_losses"] > 0
    asked = np.flatnonzero(has_runs | model.lacks_runs(times)).tolist()
    maps = [points for points in times.groups(others, asked) if has_losses[points].any()]
    if "start_epoch" in times.varied:  # the highest epochs fail first
        maps.sort(key=lambda points: -times["start_epoch"][points[0]])
    surfaces = [
        points
        for points in thresholds.groups(set(others) - set(losses.SURFACE_AXES))
        if np.isfinite(thresholds["critical_q"][points]).any(axis=0).sum() > 1
    ]
    yield Text(_THRESHOLD)
    for points in evenly_spaced(surfaces, MOST_PANELS):
        yield across(thresholds, "critical_q", points, "epoch")
    yield from left_out(len(surfaces), MOST_PANELS, "epochal.plot.critical_q draws any other.")
    for points in evenly_spaced(maps, MOST_PANELS):
        (started,) = thresholds.indices([times.point(points[int(has_runs[points].argmax())])])
        sizes = thresholds.line(started, "M")
        bracketed = np.isfinite(thresholds["critical_q"][sizes])
        row = losses.most_often(bracketed if bracketed.any() else has_losses[points])
        if "start_epoch" in thresholds.parameters:
            row = int(times["start_epoch"][points[0]])
        if len(sizes) > 1:
            contours = Entries(thresholds, "critical_q", sizes, epoch=row)
            yield losses.threshold_map(
                Entries(times, "mean_time", points, epoch=row), contours, forms
            )
        if len(sizes) == 1 or len(maps) == 1:
            lines = [
                ln for ln in times.groups(thresholds.sizes, points) if has_losses[ln, row].any()
            ]
            for line in evenly_spaced(lines, 2):
                yield across(times, "mean_time", line, along, epoch=row)
    yield from left_out(len(maps), MOST_PANELS, "epochal.plot.threshold_map draws any other.")
    form = "q" if along == forms[0] else along
    yield from tables.thresholds(thresholds, form, model.lacks_runs(thresholds))


def _optimum(table: PointTable, stop: Sequence[str]) -> Iterator[Element]:
    successful = np.flatnonzero(table["successes"] > 0)
    is_search = "start_epoch" not in table.parameters or "optimum" in stop
    if not (table.varied and len(successful) and is_search):
        return
    along = main_axis(Entries(table, "successes"), PREFERRED_AXES)
    slices, most = panels(table, along, successful), MOST_PANELS // 2
    for points in evenly_spaced(slices, most):
        yield across(table, "expected_evaluations", points, along)
        yield across(table, "success_rate", points, along)
    yield from left_out(len(slices), most, "epochal.plot.expected_evaluations draws any other.")
    yield tables.optimum(table, along)


def _clearest_first(
    grid: PointTable, predictions: Mapping[int, Predictions], points: list[Point]
) -> list[int]:
    """Return the points' positions. The first has the most long epochs that end in innovation."""
    if not (indices := grid.indices(points)):
        return []
    shown = (grid["mean_duration"] >= LONG_EPOCH) & (grid["losses"] == 0) & (grid["censored"] == 0)
    has_theory = [not predictions[index].why_not("paper", "mean_duration") for index in indices]
    first = indices.pop(np.lexsort((-shown[indices].sum(axis=1), np.logical_not(has_theory)))[0])
    return [first, *indices]


def _contrasting(times: PointTable, indices: list[int]) -> list[int]:
    """Return the first of the points, and of the others the one with the most losses per run."""
    losses = np.nansum(times["losses"], axis=1) / np.maximum(times["runs"], 1)
    return [*indices[:1], *sorted(indices[1:], key=lambda index: losses[index])[-1:]]


def _picker(
    groups: Mapping[str, PointTable], predictions: Mapping[int, Predictions], indices: list[int]
) -> Picker:
    grid, most = groups["durations"], max(2, MOST_DISTRIBUTIONS // len(indices))
    visited = np.flatnonzero((grid["visits"][indices] > 0).any(axis=0)).tolist()
    first = max(durations.featured(PointView(grid, indices[0]), 1), default=visited[-1])

    def sections(index: int) -> list[Section]:
        distributions = _distributions(PointView(grid, index), first, most)
        return [*_point(groups, index, predictions[index]), *distributions]

    labels = list(map(str, grid["epoch"][0]))
    followed = [
        Section(
            f"Epoch {labels[row]} across the grid", [tables.across(groups, row)], focus=labels[row]
        )
        for row in sorted({first, *visited[-MOST_FOLLOWED:]})
    ]
    elsewhere = Text(f"Only the highest {MOST_FOLLOWED} epochs are followed across the grid here.")
    followed.append(Section("", [elsewhere], focus=ANY_OTHER))
    choices = [labels[row] for row in visited]
    focus = Focus("epoch", choices, labels[first], followed if grid.varied else [])
    return replace(picker(grid, indices, sections), focus=focus)


def _distributions(visits: PointView, first: int, most: int) -> Iterator[Section]:
    """Yield the durations of the epoch at ``first`` and of the longest others, a section each."""
    ended = durations.featured(visits, len(visits["epoch"]))
    shown = sorted({*durations.featured(visits, most - 1), *({first} & {*ended})})
    for row in shown:
        charts = [durations.histogram(visits, row), durations.survival(visits, row)]
        yield Section(f"Epoch {visits['epoch'][row]}", charts, focus=str(visits["epoch"][row]))
    text = "No first visit to this epoch ended at this point, so it has no durations to draw."
    if shown != ended:
        text = (
            "To stay small, this page leaves out the durations of this epoch at this point, and "
            f"has only those of epoch {in_words(list(map(str, visits['epoch'][shown])))}. "
            "epochal.plot.survival draws any other."
        )
    yield Section("The chosen epoch", [Text(text)], focus=ANY_OTHER)


def _point(groups: Mapping[str, PointTable], index: int, predicted: Predictions) -> list[Section]:
    traces, levels, visits, times, optimum = (PointView(groups[name], index) for name in GROUPS)
    falls = [losses.falls(times)] if (times["losses"] > 0).any() else []
    of_fitness: list[Element] = [
        *map(Text, predicted.reasons()),
        fitness.staircases(traces, levels["paper_level"]),
        *(draw(levels) for draw in (fitness.histogram, fitness.levels, fitness.variances)),
        *tables.levels(levels),
    ]
    waits = [by_epoch(visits, "mean_duration"), by_epoch(levels, "innovation_time")]
    of_waits = [*tables.durations(visits, levels), tables.search(optimum)]
    of_losses: list[Element] = [by_epoch(times, "mean_time"), *falls, *tables.losses(times, levels)]
    return [
        Section("Epochs", of_fitness),
        Section("Durations", [Text(_CENSORING), *waits, *of_waits]),
        Section("Losses", [Text(_STEADY), *of_losses]),
    ]

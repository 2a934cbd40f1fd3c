"""Mean fitness at one grid point: sample runs, its histogram, and each epoch's plateau."""

from dataclasses import replace

import numpy as np

from ...analysis.point_table import PointView, and_limits
from ...analysis.statistics.intervals import Floats
from ...report import layers
from ...report.chart import Bars, Chart, Layer, Line, Rules, Series
from ...report.thinning import thin
from .quantities import by_epoch

MOST_SAMPLES_READ = 100_000
_LEVELS = "levels (6.14)"


def staircases(view: PointView, levels: Floats, runs: int = 3, points: int = 300) -> Chart:
    """Draw the first runs over the paper's levels, reading no more of the traces than it shows."""
    traces = view.table.dataset
    stride = -(-traces.sizes["generation"] // MOST_SAMPLES_READ)
    where = {**view.table.place(view.index), "generation": slice(None, None, stride)}
    means, best = (
        traces.variables[name]
        .isel({**where, "replicate": slice(count)}, missing_dims="ignore")
        .load()
        .transpose(..., "generation")
        .values
        for name, count in (("mean_fitness", runs), ("best_fitness", 1))
    )
    generation = traces.variables["generation"].values[::stride]
    numbers = np.atleast_1d(traces.variables["replicate"].values)
    shown = np.flatnonzero(levels <= layers.largest(means) + 1)
    faint = Line(*thin(generation, best.ravel(), points), role="neutral", faint=True, steps=True)
    drawn: list[Layer] = [
        Rules("y", levels[shown], list(map(str, shown)), role="paper", label=_LEVELS),
        replace(faint, label=f"best fitness, run {numbers[0]}"),
    ]
    for index, (number, mean) in enumerate(zip(numbers, np.atleast_2d(means), strict=False)):
        line = thin(generation, mean, points)
        drawn.append(Line(*line, role=Series(index), dash="solid", label=f"run {number}"))
    return Chart(
        "Sample runs",
        "generation",
        view.table.with_unit("mean fitness", "mean_fitness"),
        drawn,
        caption="Mean fitness rests near a level until an innovation or a loss ends the epoch.",
        code=f"selection = {view.table.selection(view.index, whole_tree=True)}\n"
        f'data = selection["traces"].to_dataset().isel(replicate=slice({runs}))\n'
        'data["paper_level"] = selection["fitness/paper_level"]\n'
        "ax = epochal.plot.staircases(selection)",
        empty="The first runs of this point are not finished.",
    )


def histogram(view: PointView) -> Chart:
    """Draw the time per run by mean fitness, on a log scale, as one epoch can take most of it."""
    heights, centres, width = view["histogram"], view["bin_centre"], view["bin_width"]
    filled = np.flatnonzero(heights > 0)
    drawn: list[Layer] = []
    floor = None
    if len(filled):
        part = slice(filled[0], filled[-1] + 1)
        floor = max(heights[filled].min(), heights[filled].max() / 1e5) / 2
        edges = np.append(centres[part], centres[part][-1] + width) - width / 2
        drawn.append(Bars(edges, heights[part], label="measured"))
        for role, label in (("paper", "paper (7.14)"), ("refined", layers.REFINED)):
            curve = np.maximum(view[f"{role}_histogram"][part], floor / 10)
            drawn.append(Line(centres[part], curve, role=role, label=label))  # type: ignore[arg-type]
    caption = "Each peak is an epoch, and its area the time spent there."
    if np.isfinite(view["paper_histogram"]).any():
        caption += " The curves are for one whole climb, without return visits or the last epoch."
    else:
        reached = view["paper_level"] <= layers.largest(centres[filled]) + 0.5
        drawn.append(Rules("x", view["paper_level"][reached], role="paper", label=_LEVELS))
    names = ["bin_centre", "bin_width", "histogram", "paper_histogram", "refined_histogram"]
    return Chart(
        "Histogram of mean fitness",
        view.table.with_unit("mean fitness", "bin_centre"),
        "generations per run in the bin",
        drawn,
        y_log=True,
        y_limits=(floor, None),
        caption=caption,
        code=view.program("fitness_histogram", [*names, "paper_level"]),
    )


def levels(view: PointView) -> Chart:
    """Draw each epoch's level, less the paper's or else less the fitness of its top class."""
    has_paper = np.isfinite(view["paper_level"]).any()
    reference = "paper_level" if has_paper else "class_fitness"
    shown = np.isfinite(view["level"] - view[reference])
    epoch, base, refined, in_range = (
        view[name][shown]
        for name in ("epoch", reference, "refined_level", "refined_level_in_range")
    )
    label = f"level − {'paper' if has_paper else 'top fitness'}"
    return Chart(
        "Level of each epoch",
        "epoch",
        view.table.with_unit(label, "level"),
        [
            Rules("y", [0], role="paper", label="paper (6.14)")
            if has_paper
            else Rules("y", [0], label="fitness of the top class"),
            *layers.refined(epoch, refined - base, in_range),
            *layers.measured(epoch, *(part - base for part in view.limits("level", shown))),
        ],
        caption="The time average of mean fitness, without the climbs at either end.",
        code=view.program(
            "levels",
            [*and_limits("level"), "refined_level"],
            f'data = data - selection["{reference}"]',
        ),
        empty="No epoch lasted long enough to settle.",
    )


def variances(view: PointView) -> Chart:
    """Draw the variance of mean fitness within each epoch, beside the linear theory's too."""
    chart, shown = by_epoch(view, "variance"), np.isfinite(view["variance"])
    x, y = view["epoch"][shown], view["linear_variance"][shown]
    return replace(
        chart,
        layers=[Line(x, y, role="neutral", label="all orders in q"), *chart.layers],
        code=view.program(
            "variances", [*and_limits("variance"), "paper_variance", "linear_variance"]
        ),
    )

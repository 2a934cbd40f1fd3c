"""Plots of a store of epochs: the report's charts, drawn with matplotlib.

Each function takes a selection of `epochal.open(store)`, either of the whole tree or of the group
that it names, and an optional ``ax``. It returns ordinary axes, in the data's own units. The plots
follow matplotlib's ``rcParams``, and take the keywords of `Style`.
"""

import json
from dataclasses import replace
from typing import Any, Literal, TypedDict, Unpack, cast

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import Colormap
from matplotlib.typing import ColorType, LineStyleType, MarkerType

from .errors import InputError
from .pipeline.analysis.point_table import PointTable, PointView
from .pipeline.analysis.selected import selected_group
from .pipeline.axes import Axis
from .pipeline.epochs.analyses.threshold import threshold
from .pipeline.epochs.charts import durations as duration_charts
from .pipeline.epochs.charts import fitness, losses
from .pipeline.epochs.charts.agreement import agreement as agreement_chart
from .pipeline.epochs.charts.hitchhiking import around_innovation
from .pipeline.epochs.charts.quantities import across, by_epoch, chart
from .pipeline.epochs.compare import Selection
from .pipeline.epochs.model import HORIZON, EpochModel
from .pipeline.registry import DEFAULT_MODEL, model_class
from .pipeline.report.chart import Chart, Rules
from .pipeline.report.entries import Entries, quantities
from .pipeline.report.render.figures import draw
from .pipeline.spelling import match_name

__all__ = [
    "Style", "agreement", "critical_q", "curves", "duration_histogram", "durations",
    "expected_evaluations", "falls", "fitness_histogram", "hitchhiking", "innovation_times",
    "levels", "loss_times", "mean_arrival", "staircases", "success_rate", "survival",
    "threshold_map", "variances",
]  # fmt: skip

_RUNS = Axis("runs", "number of runs to draw", int, 1, 1000)
_SPAN = Axis("span", "number of generations on either side", int, 1)
_HIDDEN = {"both": (), "paper": ("refined",), "refined": ("paper",), "none": ("paper", "refined")}


def __dir__() -> list[str]:
    return __all__


class Style(TypedDict, total=False):
    """The keywords that every plot takes.

    All but ``theory`` are matplotlib's, and apply to the measurements. So do the other properties
    of a line, and short forms such as ``lw``.

    Attributes
    ----------
    theory
        The predictions to draw, where they apply: "both" (the default), "paper", "refined" or
        "none".
    label
        The measurements' entry in the legend. With several curves, it goes before each one's own.
    cmap
        The colours of a heat map, or of several curves.
    """

    theory: Literal["both", "paper", "refined", "none"]
    label: str
    cmap: str | Colormap
    color: ColorType
    alpha: float
    linewidth: float
    linestyle: LineStyleType
    marker: MarkerType
    markersize: float
    markerfacecolor: ColorType
    markeredgecolor: ColorType
    zorder: float


def curves(
    selection: Selection,
    quantity: str,
    ax: Axes | None = None,
    *,
    x: str | None = None,
    **style: Unpack[Style],
) -> Axes:
    """Draw a quantity along one axis, with a curve for each combination of the other axes.

    The bars are 95% limits, and a triangle is a lower bound. Where ``start_epoch`` varies, each
    epoch is taken from the runs that start in it, or else nearest below it.

    Parameters
    ----------
    selection
        Of the tree or of a summary group, or a result of `epochal.critical_q`,
        `epochal.loss_time` or `epochal.compare`.
    quantity
        Any variable that has limits, such as "mean_duration", "level" or "ratio".
    x
        A parameter or "epoch"; by default the one with the most values.
    """
    groups = dict(getattr(selection, "children", {})) or {"": _dataset(selection, "durations")}
    homes = {name: group for group, part in groups.items() for name in quantities(part)}
    quantity = match_name(quantity, homes, "quantity with limits")
    return _curves(selection, homes[quantity], quantity, ax, x, style, title="")


def staircases(
    selection: Selection, ax: Axes | None = None, *, runs: int = 3, **style: Unpack[Style]
) -> Axes:
    """Draw the mean fitness of the first ``runs`` runs at one point of `traces`.

    A selection of the whole tree adds the paper's levels, where they apply.
    """
    view = _view(selection, "traces")
    if not {"mean_fitness", "best_fitness", "generation"} <= set(view.table.variables):
        raise InputError('the selection has no traces of fitness. Select from tree["traces"].')
    levels = np.empty(0)
    if isinstance(selection, xr.DataTree) and "fitness" in selection.children:
        levels = _view(selection["fitness"].to_dataset(), "fitness")["paper_level"]
    return _draw(fitness.staircases(view, levels, _RUNS.value(runs), points=4000), ax, style)


def fitness_histogram(selection: Selection, ax: Axes | None = None, **style: Unpack[Style]) -> Axes:
    """Draw the time per run by mean fitness, with its predictions, at one point of `fitness`."""
    return _draw(fitness.histogram(_view(selection, "fitness")), ax, style)


def levels(selection: Selection, ax: Axes | None = None, **style: Unpack[Style]) -> Axes:
    """Draw each epoch's level at one point of `fitness`, less the paper's or its top fitness."""
    return _draw(fitness.levels(_view(selection, "fitness")), ax, style)


def variances(selection: Selection, ax: Axes | None = None, **style: Unpack[Style]) -> Axes:
    """Draw the variance of mean fitness within each epoch, at one point of `fitness`."""
    return _draw(fitness.variances(_view(selection, "fitness")), ax, style)


def innovation_times(selection: Selection, ax: Axes | None = None, **style: Unpack[Style]) -> Axes:
    """Draw the time to climb from each epoch to the next, at one point of `fitness`."""
    return _draw(by_epoch(_view(selection, "fitness", style), "innovation_time"), ax, style)


def durations(
    selection: Selection, ax: Axes | None = None, *, x: str | None = None, **style: Unpack[Style]
) -> Axes:
    """Draw the mean duration of each epoch, at one point of `durations`.

    With ``x``, it takes any points, and draws them as `curves` does.
    """
    if x:
        return _curves(selection, "durations", "mean_duration", ax, x, style, title="")
    return _draw(by_epoch(_view(selection, "durations", style), "mean_duration"), ax, style)


def duration_histogram(
    selection: Selection, ax: Axes | None = None, **style: Unpack[Style]
) -> Axes:
    """Draw the distribution of one epoch's duration, at one point of `durations`.

    Of several epochs, the longest in which enough visits ended is drawn.
    """
    view = _view(selection, "durations")
    return _draw(duration_charts.histogram(view, _longest(view)), ax, style)


def survival(selection: Selection, ax: Axes | None = None, **style: Unpack[Style]) -> Axes:
    """Draw the Kaplan-Meier curve of one epoch, which is chosen as in `duration_histogram`."""
    view = _view(selection, "durations")
    return _draw(duration_charts.survival(view, _longest(view)), ax, style)


def loss_times(
    selection: Selection, ax: Axes | None = None, *, x: str | None = None, **style: Unpack[Style]
) -> Axes:
    """Draw the mean time to loss from `destabilization`, by epoch or along one dimension.

    Along a dimension, the epoch with losses at the most points is drawn. With ``x``, it takes any
    points, or a result of `epochal.loss_time`, and draws them as `curves` does.
    """
    if x:
        return _curves(selection, "destabilization", "mean_time", ax, x, style, title="")
    table = _table(selection, "destabilization", style)
    along = max(table.varied, key=table.sizes.__getitem__, default="epoch")
    table.require_single(but=[along])
    row = losses.most_often(table["steady_losses"] > 0)  # refuses times in an outdated meaning
    at = {"epoch": row} if table.varied else {}
    return _draw(across(table, "mean_time", range(table.count), along, **at), ax, style)


def falls(selection: Selection, ax: Axes | None = None, **style: Unpack[Style]) -> Axes:
    """Draw how many epochs each loss fell, at one point of `destabilization`."""
    return _draw(losses.falls(_view(selection, "destabilization")), ax, style)


def threshold_map(
    selection: Selection,
    ax: Axes | None = None,
    *,
    horizon: float | None = None,
    **style: Unpack[Style],
) -> Axes:
    """Draw one epoch's time to loss over (M, q), with the measured and predicted thresholds.

    Takes `destabilization`, with one value of every other parameter. Of several epochs, the one
    whose threshold is bracketed most often is drawn. ``horizon`` defaults to the sweep's.
    """
    times = _table(selection, "destabilization")
    # Times to loss that do not name their model are of the default one.
    settings = json.loads(times.dataset.attrs.get("model", "{}"))
    model = cast(EpochModel, model_class(settings.pop("model", DEFAULT_MODEL))(**settings))
    forms = model.mutation_forms
    times.require_single(but=(*forms, "M"))
    horizon = model.horizon if horizon is None else HORIZON.value(horizon)
    found = PointTable(
        threshold(times.dataset, model.model_copy(update={"horizon": horizon})), "threshold"
    )
    row = losses.most_often(np.isfinite(found["critical_q"]))
    entries = Entries(times, "mean_time", epoch=row), Entries(found, "critical_q", epoch=row)
    return _draw(losses.threshold_map(*entries, forms), ax, style)


def critical_q(
    selection: Selection, ax: Axes | None = None, *, x: str | None = None, **style: Unpack[Style]
) -> Axes:
    """Draw the error threshold, from `threshold` or from a result of `epochal.critical_q`.

    ``x`` is any parameter or "epoch", and the others make one curve each, as in `curves`. By
    default, a store in which only M and ``start_epoch`` vary is drawn over its epochs.
    """
    table = _table(selection, "threshold", style)
    if x is None and "runs" in table.variables and set(table.varied) <= set(losses.SURFACE_AXES):
        return _draw(across(table, "critical_q", range(table.count), "epoch"), ax, style)
    return _curves(table.dataset, "threshold", "critical_q", ax, x, style, title="")


def expected_evaluations(
    selection: Selection, ax: Axes | None = None, *, x: str | None = None, **style: Unpack[Style]
) -> Axes:
    """Draw the evaluations to the optimum, from `optimum`.

    ``x`` is the parameter to go along, by default the longest dimension. The others make one
    curve each.
    """
    return _curves(selection, "optimum", "expected_evaluations", ax, x, style)


def success_rate(
    selection: Selection, ax: Axes | None = None, *, x: str | None = None, **style: Unpack[Style]
) -> Axes:
    """Draw the share of runs that found the optimum, as `expected_evaluations` does."""
    return _curves(selection, "optimum", "success_rate", ax, x, style)


def mean_arrival(
    selection: Selection, ax: Axes | None = None, *, x: str | None = None, **style: Unpack[Style]
) -> Axes:
    """Draw the mean time until the last epoch is entered, as `expected_evaluations` does."""
    return _curves(selection, "optimum", "mean_arrival", ax, x, style)


def agreement(selection: Selection, ax: Axes | None = None, **style: Unpack[Style]) -> Axes:
    """Draw measured over predicted times at any points of `durations` or `destabilization`.

    Of the whole tree, the durations are drawn.
    """
    table = _table(selection, "durations")
    name = "mean_time" if "mean_time" in table.variables else "mean_duration"
    return _draw(agreement_chart(table, name), ax, style)


def hitchhiking(
    run: xr.Dataset,
    ax: Axes | None = None,
    *,
    epoch: int | None = None,
    span: int | None = None,
    **style: Unpack[Style],
) -> Axes:
    """Draw the blocks and the diversity around an innovation, in a replay with ``population=True``.

    ``epoch`` is the one that it leads to, by default after the longest wait. ``span`` is the
    number of generations to show on either side.
    """
    span = None if span is None else _SPAN.value(span)
    return _draw(around_innovation(run, epoch, span), ax, style)


def _hidden(style: Style) -> tuple[str, ...]:
    """Return the theories that are not to be drawn."""
    return _HIDDEN[match_name(style.get("theory", "both"), _HIDDEN, "theory")]


def _draw(chart: Chart, ax: Axes | None, style: Style) -> Axes:
    hidden = _hidden(style)
    kept = [layer for layer in chart.layers if getattr(layer, "role", None) not in hidden]
    rest: dict[str, Any] = {key: value for key, value in style.items() if key != "theory"}
    return draw(replace(chart, layers=kept), ax, **rest)


def _curves(
    selection: Selection,
    group: str,
    quantity: str,
    ax: Axes | None,
    x: str | None,
    style: Style,
    **options: Any,
) -> Axes:
    entries = Entries(_table(selection, group, style), quantity)
    x = x and match_name(x, entries.coordinates, "parameter for x")
    drawn = chart(entries, quantity, x, **options)
    reference = [Rules("y", [1])] if quantity == "ratio" else []
    return _draw(replace(drawn, layers=[*reference, *drawn.layers]), ax, style)


def _dataset(selection: Selection, group: str) -> xr.Dataset:
    if isinstance(selection, xr.DataTree):
        if not selection.children:
            return selection.to_dataset()
        if group not in selection.children:
            raise InputError(f"the store has no group {group}, which this plot shows.")
        return selected_group(selection, group)
    if not isinstance(selection, xr.Dataset):
        raise InputError(
            f"the selection is a {type(selection).__name__}, but a plot needs the whole group, "
            f'as in tree["{group}"].sel(M=500).'
        )
    return selection


def _table(selection: Selection, group: str, style: Style | None = None) -> PointTable:
    """Return a group in which epoch is a dimension, without the theories that a style hides."""
    dataset, hidden = _dataset(selection, group), _hidden(style or {})
    dataset = dataset.drop_vars(n for n in dataset.data_vars if str(n).partition("_")[0] in hidden)
    if "epoch" in dataset.coords and not dataset["epoch"].dims:
        others = [n for n, v in dataset.data_vars.items() if n == "runs" or "bin" in v.dims]
        dataset = dataset.drop_vars("epoch").assign(dataset.drop_vars(others).expand_dims("epoch"))
    return PointTable(dataset, group)


def _view(selection: Selection, group: str, style: Style | None = None) -> PointView:
    table = _table(selection, group, style)
    if "point" in table.dataset.dims:
        raise InputError("the selection is not over a grid. Take it from epochal.open(store).")
    table.require_single()
    return PointView(table, 0)


def _longest(view: PointView) -> int:
    return max(duration_charts.featured(view, 1), default=0)

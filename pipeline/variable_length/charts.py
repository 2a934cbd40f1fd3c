"""Draw the summaries of a variable-length store."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...sim.variable_length.simulator import MIXING_GENERATIONS
from ..analysis.point_table import PointView, and_limits
from ..report.chart import Band, Chart, Dash, Layer, Line, Points, Role, Rules, Series
from ..report.grid import evenly_spaced

MOST_CURVES, MOST_SAMPLES, MOST_MARKERS = 6, 200, 26
_MIXING_THEORIES: dict[str, dict[str, Any]] = {
    "finite_rate": {"label": "theory for finite M", "role": "refined"},
    "exact_rate": {"label": "infinite population", "role": "paper"},
}


def schema_label(schema: str) -> str:
    """Return a schema's label, in which a long one is cut short."""
    if len(schema) <= 16:
        return schema
    defined = [f"{bit} at {locus}" for locus, bit in enumerate(schema, 1) if bit in "01"]
    length = f"length {len(schema) - 1}+" if schema.endswith("#") else f"length {len(schema)}"
    return ", ".join([*(defined if len(defined) <= 2 else [f"{schema[:6]}…{schema[-6:]}"]), length])


def _times(data: PointView) -> NDArray[np.int64]:
    """Return the samples to draw: all early ones, and evenly spaced ones of the rest."""
    size = len(data["generation"])
    return np.union1d(np.arange(min(size, 30)), evenly_spaced(range(size), MOST_SAMPLES))


def _mean(data: PointView, name: str, label: str, role: Role, *column: int) -> list[Layer]:
    times = _times(data)
    as_markers = len(times) < 2 * MOST_MARKERS
    if as_markers and len(times) > MOST_MARKERS:  # crowded markers would hide the prediction
        times = np.union1d(times[::2], times[-1])
    x, (mean, low, high) = data["generation"][times], data.limits(name, (times, *column))
    if as_markers:
        return [Points(x, mean, low, high, role=role, label=label)]
    return [
        Band(x, low, high, role=role, label=label),
        Line(x, mean, role=role, dash="solid", label=label),
    ]


def _curve(data: PointView, name: str, label: str, role: Role, *column: int) -> Line:
    times = _times(data)
    values = data[name][(times, *column)]
    dash: Dash | None = "dashed" if isinstance(role, Series) else None
    return Line(data["generation"][times], values, role=role, dash=dash, label=label)


def shares(data: PointView, dim: str, title: str, labels: Sequence[Any] | None = None) -> Chart:
    """Draw the shares of these schemata or lengths of `trajectories`, or those that move most."""
    name = {"schema": "proportion", "length": "length_share"}[dim]
    known, note = data[dim].tolist(), ""
    if labels is None:
        means = np.where(np.isnan(data[name]), data[name][0], data[name])
        interest = np.ptp(means, axis=0) + 1e-3 * means.max(axis=0)
        columns = sorted(np.argsort(-interest, kind="stable")[:MOST_CURVES].tolist())
        if len(columns) < len(known):
            note = f" These are the {len(columns)} of {len(known):,} that move most."
    else:
        columns = [known.index(label) for label in labels]
    layers: list[Layer] = []
    for index, column in enumerate(columns):
        label = schema_label(known[column]) if dim == "schema" else f"length {known[column]}"
        layers += _mean(data, name, label, Series(index), column)
    for index, column in enumerate(columns):
        layers.append(_curve(data, f"exact_{name}", "infinite population", Series(index), column))
    return Chart(
        title,
        "generation",
        "share of the population",
        layers,
        y_limits=(0, None),
        caption=f"Means of the runs with 95% intervals. Dashed: infinite population.{note}",
        code=data.code(*and_limits(name), f"exact_{name}"),
    )


def mean_fitness(data: PointView) -> Chart:
    """Draw the mean fitness of `trajectories` beside an infinite population's."""
    return Chart(
        "Mean fitness",
        "generation",
        "mean fitness",
        [
            *_mean(data, "mean_fitness", "mean of runs", "measured"),
            _curve(data, "exact_mean_fitness", "infinite population", "paper"),
        ],
        caption="A finite population can lose a fit string by drift, or find it late.",
        code=data.code(*and_limits("mean_fitness"), "exact_mean_fitness"),
    )


def distance(data: PointView) -> Chart:
    """Draw the distances of `convergence` from the fixed point."""
    floor = np.fmin.reduce(data["noise"][data["noise"] > 0], initial=1e-2) / 30
    layers = [
        *_mean(data, "run_distance", "single runs", Series(3)),
        _curve(data, "distance", "mean of runs", "measured"),
        _curve(data, "noise", "its sampling error", "neutral"),
        _curve(data, "exact_distance", "infinite population", "paper"),
    ]
    return Chart(
        "Distance to the fixed point",
        "generation",
        "Euclidean distance",
        layers,
        y_log=True,
        y_limits=(floor if (data["exact_distance"] < floor).any() else None, None),
        caption="Over the recorded schemata. Single runs drift away from it again, and "
        "their mean stops at its bias or its sampling error.",
        code=data.code("distance", *and_limits("run_distance"), "noise", "exact_distance"),
        empty="Every run is at the fixed point.",
    )


def mixing(data: PointView, title: str = "Mixing rate by locus") -> Chart:
    """Draw each locus's rate of `mixing`."""
    mixed = np.flatnonzero(np.isfinite(data["shortest"]))
    marked = evenly_spaced(mixed.tolist(), MOST_MARKERS)
    locus = data["locus"]
    layers: list[Layer] = []
    for name, style in _MIXING_THEORIES.items():
        x, y = locus[mixed], data[name][mixed]
        layers.append(Rules("y", y, **style) if len(mixed) == 1 else Line(x, y, **style))
    layers.append(Points(locus[marked], *data.limits("rate", marked), label="measured, 95%"))
    few = len(mixed) <= 12
    return Chart(
        title,
        "locus",
        "factor per generation",
        layers,
        x_names=["", *map(str, locus[mixed])] if few else (),
        x_limits=(0.5, len(mixed) + 0.5) if few and len(mixed) else (None, None),
        caption="How the gap in allele frequency between the shortest class with the locus and "
        f"the longer ones shrinks, over the first {MIXING_GENERATIONS} generations. "
        "Lower is faster.",
        code=data.code(*and_limits("rate"), "exact_rate", "finite_rate", "shortest"),
    )


def bias_over_time(data: PointView) -> Chart:
    """Draw the finite population's `bias` over the generations."""
    return Chart(
        "Finite-population bias",
        "generation",
        "bias (mean − infinite M)",
        [
            Rules("y", [0]),
            *_mean(data, "bias", "measured", "measured"),
            _curve(data, "predicted_bias", "formula", "refined"),
        ],
        caption="In the share of strings of the shortest class that begin with 1.",
        code=data.code(*and_limits("bias"), "predicted_bias"),
        empty="The infinite population is out of reach.",
    )


def length_diversity(data: PointView) -> Chart:
    """Draw how drift shrinks the diversity of lengths, from `bias`."""
    name = "length_diversity"
    return Chart(
        "Drift of lengths",
        "generation",
        "chance that two lengths differ",
        [
            *_mean(data, name, "measured", "measured"),
            _curve(data, f"predicted_{name}", "formula", "refined"),
        ],
        y_limits=(0, None),
        caption="With flat fitness it shrinks by 1 − 1/M a generation, until one length is left.",
        code=data.code(*and_limits(name), f"predicted_{name}"),
    )


def sample_with_most_bias(data: PointView) -> int:
    """Return the first sample of `bias` along M with most of the predicted bias, or the last."""
    predicted = np.nan_to_num(np.abs(data["predicted_bias"])).max(axis=0)
    if predicted.max() > 1e-12:
        return int(np.argmax(predicted >= 0.8 * predicted.max()))
    return len(predicted) - 1


def bias_by_size(data: PointView, title: str) -> Chart:
    """Draw `bias` along M, in the generation of `sample_with_most_bias`."""
    sample = sample_with_most_bias(data)
    M, at, generation = data["M"], (slice(None), sample), data["generation"][0, sample]
    return Chart(
        title,
        "population size M",
        "bias (mean − infinite M)",
        [
            Rules("y", [0]),
            Line(M, data["predicted_bias"][at], role="refined", label="formula"),
            Points(M, *data.limits("bias", at), label="measured, 95%"),
        ],
        x_log=True,
        caption="The share of strings of the shortest class that begin with 1, in generation "
        f"{generation:,}. The formula needs flat fitness, and falls as 1/M.",
        code=data.code(*and_limits("bias"), "predicted_bias") + f".sel(generation={generation})",
        empty="The infinite population is out of reach.",
    )

"""Reproduce figures 1 and 7: nine runs that show the kinds of behaviour, and their levels."""

import numpy as np

from ....pipeline.report.chart import Chart, Layer, Rules
from ....pipeline.report.numbers import number
from ....pipeline.report.page import Figure
from ....theory.royal_road.spectrum import eigenvalues, level_bounds
from ..page import Elements
from ..stores import Stores
from .losses import times_to_loss
from .runs import MEAN_FITNESS, PANELS, RoyalRoadRuns, level_rules, panel
from .verdicts import Check, above, below, close, epochs_in_words, listed, quantile, span, verdict

_GENERATIONS = {"a": 1500, "b": 1000, "c": 2000, "d": 4000, "e": 4000, "f": 1000, "g": 30_000}
_GENERATIONS |= {"h": 4000, "i": 300_000}
_LOWEST_LEVEL = {"a": 3, "b": 9, "c": 9, "d": 3, "e": 5, "f": 9, "g": 4, "h": 3, "i": 1}


def figure_1(stores: Stores) -> Elements:
    """Draw nine runs, and judge what the paper says of each."""
    panels, charts = {letter: panel(stores, letter) for letter in PANELS}, []
    for letter, runs in panels.items():
        until, title = _GENERATIONS[letter], f"({letter}) {runs.label}"
        best = runs.trace("best_fitness", until, role="neutral", dash="solid", faint=True)
        lines, limits = [best, runs.trace("mean_fitness", until)], (0, 1.03 * runs.N)
        charts.append(Chart(title, "generation", "fitness (blocks)", lines, y_limits=limits))
    yield Figure("figure-01", charts, title="Figure 1. Nine runs with genomes of 60 bits")
    yield from _panels_a_to_d(panels)
    yield from _panels_e_to_i(panels)


def _spread_ratio(runs: RoyalRoadRuns, other: RoyalRoadRuns, letter: str) -> tuple[str, np.ndarray]:
    """Return the standard deviations relative to those of another panel, with words for them."""
    epochs = sorted({*runs.settled()} & {*other.settled()})
    quantity = f"In {epochs_in_words(epochs)} the standard deviation relative to ({letter})"
    return quantity, (runs.spread() / other.spread())[epochs]


def _has_peaks(runs: RoyalRoadRuns, epochs: range | list[int], *, expected: bool = True) -> Check:
    """Check that all of these epochs have a peak, or that none has."""
    found = runs.peaks(epochs)
    text = f"Of {epochs_in_words(epochs)}, there are peaks at {listed(found) or 'none'}."
    return Check(len(found) == (len(epochs) if expected else 0), text)


def _stays_inside(runs: RoyalRoadRuns, name: str, low: float, high: float) -> Check:
    ends = runs.late_range(f"{name}_fitness")
    text = f"Late in the runs, the central 95% of {name} fitness is {span(ends)}"
    return Check(low <= ends[0] and ends[1] <= high, f"{text} (must be within {low} to {high}).")


def _panels_a_to_d(panels: dict[str, RoyalRoadRuns]) -> Elements:
    a, b, c, d = (panels[letter] for letter in "abcd")
    arrival = a["optimum"]["mean_arrival"] / d["optimum"]["mean_arrival"]
    left = sorted({*a.settled()} & {*d.settled()} - {a.N})
    climbs = a["fitness"]["innovation_time"][left] / d["fitness"]["innovation_time"][left]
    yield verdict(
        "Figure 1(a)",
        "Clean epochs, with less noise, a faster search and slower innovations than in (d).",
        _has_peaks(a, range(4, 11)),
        below(*_spread_ratio(a, d, "d"), 1),
        below("The time to reach epoch 10, relative to (d),", arrival, 1),
        above(f"From {epochs_in_words(left)} the innovation time relative to (d)", climbs, 1),
    )
    end, top = quantile(b.late("mean_fitness")), eigenvalues(b.N, b.K, b.q)[-1]
    yield verdict(
        "Figure 1(b)",
        "A steady rise without epochs, to the level g₂₀.",
        below(f"The runs' final distance from g₂₀ = {number(top, 4)}", abs(end - top), 0.1),
        _has_peaks(b, range(9, 14), expected=False),
        _has_peaks(b, range(14, 20), expected=False),
        note="Those epochs last about as long as the innovations between them, and so are easy to "
        "miss in one run.",
    )
    lengths = np.nan_to_num(c.each("epochs/duration")[:, 12:18])
    commonest = np.bincount(lengths.argmax(axis=1)).max() / c.count
    yield verdict(
        "Figure 1(c)",
        "Noisy, with epochs near 13.5 and 16. Which epochs appear varies from run to run.",
        above(*_spread_ratio(c, b, "b"), 2),
        _has_peaks(c, [14, 17]),
        below("The share of runs that agree on the longest of epochs 12 to 17", commonest, 2 / 3),
        note=f"Epochs 14 and 17 lie at {listed(c['fitness']['level'][[14, 17]])}.",
    )
    steady, total = (d.each(f"epochs/{n}")[:, :-1].sum() for n in ("level_generations", "exposure"))
    yield verdict(
        "Figure 1(d)",
        "A staircase: long epochs, and short innovations between them.",
        _has_peaks(d, range(3, 11)),
        above("The share of the climb that is spent steady in an epoch", steady / total, 2 / 3),
    )


def _panels_e_to_i(panels: dict[str, RoyalRoadRuns]) -> Elements:
    d, e, f, g, h, i = (panels[letter] for letter in "defghi")
    yield verdict(
        "Figure 1(e)",
        "No epochs. Mean fitness wanders from 4.5 to 7, and best fitness from 7 to 10.",
        _has_peaks(e, range(7, 11), expected=False),
        _stays_inside(e, "mean", 4.5, 7),
        _stays_inside(e, "best", 7, 10),
    )
    spread, ninth = f.late("mean_fitness").std(), f["fitness"]["level"][9]
    lead = np.mean(f.late("best_fitness") - f.late("mean_fitness"))
    longest = int(f.each("epochs/exposure").sum(axis=0)[:-1].argmax())
    text = f"The longest epoch on the way is {longest}, and epoch 9 lies at {number(ninth)}"
    yield verdict(
        "Figure 1(f)",
        "Smooth, with one epoch near 6, and best fitness far above the mean.",
        below("The standard deviation relative to (e)", spread / e.late("mean_fitness").std(), 0.5),
        Check(longest == 9 and abs(ninth - 6) < 0.25, f"{text} (must be within 0.25 of 6)."),
        above("The best string's lead over the mean", lead, 2),
    )
    falls = quantile(g.each("epochs/losses")[:, 9:].sum(axis=1))
    text = f"In {g.generation[-1]:,} generations the median run has {number(falls)} losses of these"
    yield verdict(
        "Figure 1(g)",
        "Noisy. The population hops back and forth among the epochs around 9 and 10.",
        above(*_spread_ratio(g, d, "d"), 2),
        Check(falls >= 5, f"{text} two (must be at least 5)."),
        above("The share of time with best fitness ≥ 8", np.mean(g.late("best_fitness") >= 8), 0.8),
    )
    times = times_to_loss(h.stores, "h")
    lasting = times["epoch"][times["true"][1] > 1000].max(initial=0)  # by the lower limit
    yield verdict(
        "Figure 1(h)",
        "No clear epochs, but a band from about 4 to 7. The threshold is near 5 blocks.",
        _has_peaks(h, range(5, 11), expected=False),
        _stays_inside(h, "mean", 3.5, 7.5),
        Check(lasting == 5, f"The highest epoch that lasts 1,000 generations is {lasting}."),
    )
    hits = np.nan_to_num(i.each("runs/first_hit"), nan=i.generation[-1])
    yield verdict(
        "Figure 1(i)",
        "Sharp steps between noisy plateaus. Fitness 4 appears near generation 100,000, and "
        "is lost.",
        _has_peaks(i, range(1, 4)),
        close("The median generation in which it first appears", quantile(hits), 1e5, 3),
        below("The time to the loss of epoch 4", i["destabilization"]["mean_time"][4], 1000),
    )


def _between_bounds(runs: RoyalRoadRuns, letter: str) -> Check:
    """Check the drawn levels. One fails if its whole interval is outside the bounds."""
    lower, upper = level_bounds(runs.N, runs.K, runs.q)
    level, low, high = runs["fitness"].limits("level")
    epochs = runs.settled(_LOWEST_LEVEL[letter])
    misses = [n for n in epochs if not (lower[n] <= high[n] and low[n] <= upper[n])]
    text = f"In ({letter}), {len(epochs) - len(misses)} of {len(epochs)} levels are within bounds"
    if misses:
        n = max(misses, key=lambda n: max(lower[n] - level[n], level[n] - upper[n]))
        text += f"; epoch {n} is worst, at {number(level[n])} for {span([lower[n], upper[n]])}"
    return Check(epochs and not misses, f"{text}.")


def figure_7(stores: Stores) -> Elements:
    """Draw the same runs with the predicted levels, and judge those."""
    charts, offsets = [], {}
    for letter, lowest in _LOWEST_LEVEL.items():
        runs = panel(stores, letter)
        (lower, upper), epochs = level_bounds(runs.N, runs.K, runs.q), range(lowest, runs.N + 1)
        mean = runs.trace("mean_fitness", _GENERATIONS[letter])
        layers: list[Layer] = [mean, level_rules(lower, epochs, "levels g (5.21)")]
        if letter == "f":
            layers += [Rules("y", upper[epochs], role="paper", dash="solid", label="upper bounds")]
        title, limits = f"({letter}) {runs.label}", (np.floor(runs.levels[lowest] - 0.75), None)
        charts.append(Chart(title, "generation", MEAN_FITNESS, layers, y_limits=limits))
        distances = np.abs(runs["fitness"]["level"] - eigenvalues(runs.N, runs.K, runs.q))
        offsets[letter] = quantile(distances[runs.settled(lowest)], 1)
    yield Figure("figure-07", charts, title="Figure 7. The same runs, with the predicted levels")
    largest = [offsets[letter] for letter in "abcdgi"]
    text = f"In (a), (b), (c), (d), (g) and (i), measured levels are up to {listed(largest)} away"
    yield verdict(
        "Figure 7",
        "Epochs lie at the eigenvalues g of the generation operator. At high q these are lower "
        "bounds, and the level lies between them and the upper bounds.",
        Check(np.max(largest) < 0.15, f"{text} (must be below 0.15)."),
        *(_between_bounds(panel(stores, letter), letter) for letter in "efh"),
        note="A level counts as within its bounds if its 95% interval reaches them. In (e) and "
        "(h) the epochs blur into a band.",
    )

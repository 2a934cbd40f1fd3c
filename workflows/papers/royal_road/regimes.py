"""Reproduce figures 1 and 7: nine runs that show the kinds of behaviour, and their levels."""

from collections.abc import Iterator, Sequence

import numpy as np

from ....pipeline.report.chart import Chart, Layer, Rules
from ....pipeline.report.numbers import number
from ....pipeline.report.page import Element, Figure, Verdict
from ....theory.royal_road.parameters import Floats
from ....theory.royal_road.spectrum import eigenvalues, level_bounds
from .data import PANELS, Data, Runs
from .losses import Times
from .peaks import peaks
from .traces import level_rules, run_chart
from .verdicts import (
    Check,
    central,
    epochs_in_words,
    listed,
    percent,
    quantile,
    span,
    verdict,
    within_factor,
)

_GENERATIONS = {"a": 1500, "b": 1000, "c": 2000, "d": 4000, "e": 4000, "f": 1000, "g": 30_000}
_GENERATIONS |= {"h": 4000, "i": 300_000}
_LOWEST_LEVEL = {"a": 3, "b": 9, "c": 9, "d": 3, "e": 5, "f": 9, "g": 4, "h": 3, "i": 1}


def _chart(data: Data, letter: str, theory: Sequence[Layer] = ()) -> Chart:
    runs = data.panel(letter)
    title = f"({letter}) {runs.label}"
    floor = np.floor(runs.levels[_LOWEST_LEVEL[letter]] - 0.75) if theory else 0
    limits = (floor, None if theory else 1.03 * runs.N)
    bounds = [
        "from epochal.theory.royal_road.spectrum import level_bounds",
        f"lower, upper = level_bounds{runs.setting[:3]}",
        'data = data.assign(level=("epoch", lower), upper_bound=("epoch", upper))',
    ]
    then, until = bounds if theory else [], _GENERATIONS[letter]
    return run_chart(runs, title, until, theory, best=not theory, then=then, y_limits=limits)


def figure_1(data: Data) -> list[Element]:
    """Draw nine runs, and judge what the paper says of each."""
    charts = [_chart(data, letter) for letter in PANELS]
    title = "Figure 1. Nine runs with genomes of 60 bits"
    return [Figure("figure-01", charts, title=title), *_low_mutation(data), *_high_mutation(data)]


def _ratios(runs: Runs, other: Runs, name: str) -> tuple[Floats, str]:
    """Return a measurement over that of other runs, wherever both settled, and those epochs."""
    epochs = sorted({*runs.settled()} & {*other.settled()})
    if name == "innovation_time":
        epochs = [n for n in epochs if n < runs.N]
    return runs["fitness"][name][epochs] / other["fitness"][name][epochs], epochs_in_words(epochs)


def _all_peaks(runs: Runs, epochs: range) -> Check:
    found = peaks(runs, epochs)
    text = f"{len(found)} of the {len(epochs)} epochs from {epochs[0]} to {epochs[-1]} have a peak."
    return Check(len(found) == len(epochs), text)


def _no_peaks(runs: Runs, epochs: range) -> Check:
    found = peaks(runs, epochs)
    among = f"of epochs {epochs[0]} to {epochs[-1]}"
    text = f"Some {among} have a peak: {listed(found)}." if found else f"None {among} has a peak."
    return Check(not found, text)


def _inside(runs: Runs, name: str, low: float, high: float) -> Check:
    ends = central(runs.late(f"{name}_fitness"))
    return Check(
        low <= ends[0] and ends[1] <= high,
        f"Late in the runs, the central 95% of {name} fitness is {span(ends)} "
        f"(limits {low:g} and {high:g}).",
    )


def _noisier(runs: Runs, than: Runs, letter: str) -> Check:
    ratios, epochs = _ratios(runs, than, "variance")
    return Check(
        quantile(ratios, 0) > 4,
        f"In {epochs} the standard deviation is {span(np.sqrt(ratios), 2)} times that in "
        f"({letter}) (limit 2).",
    )


def _low_mutation(data: Data) -> Iterator[Verdict]:
    a, b, c, d = map(data.panel, "abcd")
    arrival = [runs["optimum"]["mean_arrival"] for runs in (a, d)]
    (noise, steady), (climbs, left) = (_ratios(a, d, n) for n in ("variance", "innovation_time"))
    yield verdict(
        "Figure 1(a)",
        "Clean epochs, with less noise, a faster search and slower innovations than in (d).",
        _all_peaks(a, range(4, 11)),
        Check(
            quantile(noise, 1) < 1,
            f"In {steady} the standard deviation is {span(np.sqrt(noise), 2)} times that in (d).",
        ),
        Check(
            arrival[0] < arrival[1],
            "Epoch 10 is reached after {} generations, against {}.".format(*map(number, arrival)),
        ),
        Check(
            quantile(climbs, 0) > 1,
            f"The innovations from {left} take {span(climbs, 2)} times as long.",
        ),
    )
    end, top = quantile(b.late("mean_fitness")), eigenvalues(b.N, b.K, b.q)[-1]
    yield verdict(
        "Figure 1(b)",
        "A steady rise without epochs, to the level g₂₀.",
        Check(
            abs(end - top) < 0.1,
            f"The runs end at {number(end, 4)}, for g₂₀ = {number(top, 4)} (limit ±0.1).",
        ),
        _no_peaks(b, range(9, 14)),
        _no_peaks(b, range(14, 20)),
        note="Those epochs last about as long as the innovations between them, and so are easy to "
        "miss in one run.",
    )
    lengths = np.nan_to_num(c.each("epochs/duration")[:, 12:18])
    commonest = np.bincount(lengths.argmax(axis=1)).max() / c.count
    yield verdict(
        "Figure 1(c)",
        "Noisy, with epochs near 13.5 and 16. Which epochs appear varies from run to run.",
        _noisier(c, b, "b"),
        Check(
            peaks(c, (14, 17)) == [14, 17],
            f"Epochs 14 and 17 lie at {listed(c['fitness']['level'][[14, 17]])}, and "
            f"{len(peaks(c, (14, 17)))} of them have a peak.",
        ),
        Check(
            commonest < 2 / 3,
            f"None of epochs 12 to 17 is the longest of them in more than {percent(commonest)} of "
            "the runs (limit two thirds).",
        ),
    )
    settled = (
        d.each("epochs/level_generations")[:, :-1].sum() / d.each("epochs/exposure")[:, :-1].sum()
    )
    yield verdict(
        "Figure 1(d)",
        "A staircase: long epochs, and short innovations between them.",
        _all_peaks(d, range(3, 11)),
        Check(
            settled > 2 / 3,
            f"{percent(settled)} of the climb is spent steady in an epoch (limit two thirds).",
        ),
    )


def _high_mutation(data: Data) -> Iterator[Verdict]:
    d, e, f, g, h, i = map(data.panel, "defghi")
    yield verdict(
        "Figure 1(e)",
        "No epochs. Mean fitness wanders from 4.5 to 7, and best fitness from 7 to 10.",
        _no_peaks(e, range(7, 11)),
        _inside(e, "mean", 4.5, 7),
        _inside(e, "best", 7, 10),
    )
    spreads = [runs.late("mean_fitness").std() for runs in (f, e)]
    ninth, lead = f["fitness"]["level"][9], (f.late("best_fitness") - f.late("mean_fitness")).mean()
    longest = int(f.each("epochs/exposure").sum(axis=0)[:-1].argmax())
    yield verdict(
        "Figure 1(f)",
        "Smooth, with one epoch near 6, and best fitness far above the mean.",
        Check(
            spreads[0] < spreads[1] / 2,
            f"The standard deviation is {number(spreads[0], 2)}, against {number(spreads[1], 2)} "
            "in (e) (limit half that).",
        ),
        Check(
            longest == 9 and abs(ninth - 6) < 0.25,
            f"The longest epoch on the way is {longest}, and epoch 9 lies at {number(ninth)} "
            "(limit ±0.25).",
        ),
        Check(lead > 2, f"The best string is {number(lead, 2)} above the mean (limit 2)."),
    )
    falls, high = g.each("epochs/losses")[:, 9:].sum(axis=1), (g.late("best_fitness") >= 8).mean()
    yield verdict(
        "Figure 1(g)",
        "Noisy. The population hops back and forth among the epochs around 9 and 10.",
        _noisier(g, d, "d"),
        Check(
            quantile(falls) >= 5,
            f"In {g.generation[-1]:,} generations the median run has {number(quantile(falls))} "
            "losses of these two (limit 5).",
        ),
        Check(
            high > 0.8, f"Best fitness is 8 or more for {percent(high)} of the time (limit 80%)."
        ),
    )
    times = Times(data, "h")
    lasting = times.epochs[times.low > 1000].max(initial=0)
    yield verdict(
        "Figure 1(h)",
        "No clear epochs, but a band from about 4 to 7. The threshold is near 5 blocks.",
        _no_peaks(h, range(5, 11)),
        _inside(h, "mean", 3.5, 7.5),
        Check(lasting == 5, f"The highest epoch that lasts 1,000 generations is {lasting}."),
    )
    hits = np.nan_to_num(i.each("runs/first_hit"), nan=i.generation[-1])
    held = i["destabilization"]["mean_time"][4]
    yield verdict(
        "Figure 1(i)",
        "Sharp steps between noisy plateaus. Fitness 4 appears near generation 100,000, and "
        "is lost.",
        _all_peaks(i, range(1, 4)),
        Check(
            within_factor(quantile(hits), 1e5, 3),
            f"It first appears at generation {number(quantile(hits), 2)} in the median run "
            "(limit ×3).",
        ),
        Check(held < 1000, f"Epoch 4 is lost after {number(held, 2)} generations (limit 1,000)."),
    )


def _predicted(runs: Runs, letter: str) -> list[Layer]:
    lower, upper = level_bounds(runs.N, runs.K, runs.q)
    epochs = range(_LOWEST_LEVEL[letter], runs.N + 1)
    rules: list[Layer] = [level_rules(lower, epochs, "levels g (5.21)")]
    if letter == "f":
        rules.append(Rules("y", upper[epochs], role="paper", dash="solid", label="upper bounds"))
    return rules


def _offset(runs: Runs, letter: str) -> float:
    """Return the largest distance from g_n among the drawn levels at which the runs settled."""
    distance = np.abs(runs["fitness"]["level"] - eigenvalues(runs.N, runs.K, runs.q))
    return quantile(distance[runs.settled(_LOWEST_LEVEL[letter])], 1)


def _between_bounds(runs: Runs, letter: str) -> Check:
    """Check the same levels. One fails if its whole interval is outside the bounds."""
    (lower, upper), epochs = (
        level_bounds(runs.N, runs.K, runs.q),
        runs.settled(_LOWEST_LEVEL[letter]),
    )
    level, low, high = runs["fitness"].limits("level")
    misses = [n for n in epochs if not (lower[n] <= high[n] and low[n] <= upper[n])]
    text = f"In ({letter}), {len(epochs) - len(misses)} of {len(epochs)} levels are within bounds"
    if misses:
        n = max(misses, key=lambda n: max(lower[n] - level[n], level[n] - upper[n]))
        text += f"; epoch {n} is worst, at {number(level[n])} for {span([lower[n], upper[n]])}"
    return Check(epochs and not misses, f"{text}.")


def figure_7(data: Data) -> list[Element]:
    """Draw the same runs with the predicted levels, and judge those."""
    charts = [_chart(data, letter, _predicted(data.panel(letter), letter)) for letter in PANELS]
    with_epochs = [_offset(data.panel(letter), letter) for letter in "abcdgi"]
    return [
        Figure("figure-07", charts, title="Figure 7. The same runs, with the predicted levels"),
        verdict(
            "Figure 7",
            "Epochs lie at the eigenvalues g of the generation operator. At high q these are lower "
            "bounds, and the level lies between them and the upper bounds.",
            Check(
                np.max(with_epochs) < 0.15,
                f"In (a), (b), (c), (d), (g) and (i), measured levels are within "
                f"{listed(with_epochs, 2)} of them (limit 0.15).",
            ),
            *(_between_bounds(data.panel(letter), letter) for letter in "efh"),
            note="A level counts as within its bounds if its 95% interval reaches them. In (e) and "
            "(h) the epochs blur into a band.",
        ),
    ]

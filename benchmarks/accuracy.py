"""The paper's formulas and the refined theory against the simulated GA, on random settings.

Run it with ``uv run python benchmarks/accuracy.py``; docs/refined.md describes the method. It
prints a Markdown table, then every miss where a flag is true. With ``--keep FOLDER`` the
measurements are stored there, and a later call with the same options reuses them.
"""

import argparse
import json
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from itertools import product
from pathlib import Path

import numpy as np

import epochal
from epochal.errors import InputError
from epochal.pipeline.block_ga.calls import points_of
from epochal.sim.block_ga.simulator import BitStrings
from epochal.sim.epochs.rule import Outcome
from epochal.theory import refined
from epochal.theory.royal_road.operators import alignment_probability

RUNS = 300
# Measurements that are less certain than this cannot judge a prediction, and are left out.
DURATION_ERROR, LEVEL_ERROR, LOSS_ERROR, UNFINISHED = 0.1, 0.0025, 0.2, 0.02
# Roughly what a time to loss costs: so many losses, or so many generations of splitting.
PLAIN_LOSSES, SPLITTING_GENERATIONS = 50, 3e6
# From this many fitter children a generation, they lengthen a time to loss markedly.
COMMON = 0.2
BOUNDS = {"duration": ("Duration", 1.3), "loss": ("Time to loss", 2), "level": ("Level", 0.01)}
PREDICTIONS = {
    "duration": ("epoch_duration", "refined_epoch_duration"),
    "loss": ("log10_destabilization_time", "refined_log10_destabilization_time"),
    "level": ("epoch_fitness", "refined_level"),
}


def draw(rng):
    """Draw a setting: K uniformly, and N, q and M uniformly in their logarithms."""

    def spread(low, high):
        return low * (high / low) ** rng.uniform()

    K = int(rng.integers(1, 11))
    return {
        "N": round(spread(3, 64.5)),
        "K": K,
        "q": float(f"{spread(1e-4, 0.1 / K):.3g}"),
        "M": round(spread(25, 10_000)),
    }


def checked(point):
    """Return the model that these keywords describe, and their grid point."""
    sweep = points_of(point, ["fitness"])
    return sweep.model, sweep.points[0]


def work_in(point, seconds):
    """Return the individual-generations that the kernel's fixed cost model fits in this time."""
    model, complete = checked(point)
    return seconds / model.cost(complete).seconds_per_generation * point["M"]


def simulate(point, runs, seconds, seed, stop, start_epoch=None, counts=None):
    """Return the results of runs that share the work of ``seconds``.

    ``counts`` replaces the quorums and the counts that settle a visit.
    """
    model, complete = checked(point)
    generations = max(int(work_in(point, seconds) / runs / point["M"]), 1)
    counts = counts or model.constants(complete)
    batch = BitStrings(
        replace(model.setting(complete), start_epoch=start_epoch),
        np.arange(runs),
        seed=seed,
        stop=stop,
        quorum=counts["quorum"],
        settled=counts["settled"],
    )
    traces = {name: np.empty((runs, 2)) for name in ("mean_fitness", "best_fitness")}
    batch.advance(generations, traces, record_every=generations)
    return batch.results()


def level_record(point, results, n):
    """Return the level of epoch n in a list, if the runs agree closely enough."""
    weights, levels = results["level_generations"][:, n], np.nan_to_num(results["level"][:, n])
    if np.count_nonzero(weights) < 10:
        return []
    level = np.average(levels, weights=weights)
    error = np.linalg.norm(weights * (levels - level)) / weights.sum()
    is_sure = error <= LEVEL_ERROR * step(point, n)
    return [record("level", point, n, level, error)] if is_sure else []


def step(point, n):
    """Return the rise in fitness from epoch n to the next, or for the last one, to itself."""
    model, complete = checked(point)
    return np.diff(model.class_fitness(complete))[min(n, point["N"] - 1)]


def record(kind, point, n, value, error):
    """Return one measurement, with its standard error."""
    return {"kind": kind, **point, "epoch": int(n), "value": float(value), "error": float(error)}


def measure_climb(rng, seconds, seed, draw=draw):
    """Measure the first visits and the levels in runs from random strings."""
    point = draw(rng)
    results = simulate(point, RUNS, seconds, seed, ["optimum"])
    outcome, records = results["outcome"], []
    for n in range(point["N"]):
        visits = results["duration"][outcome[:, n] != Outcome.NEVER_ENTERED, n]
        if len(visits) < RUNS / 10:
            continue
        not_there_yet = (outcome[:, n:] == Outcome.NEVER_ENTERED).all(axis=1)
        unfinished = np.mean(not_there_yet | (outcome[:, n] == Outcome.CENSORED))
        error = visits.std(ddof=1) / np.sqrt(len(visits))
        usable = unfinished <= UNFINISHED and error <= DURATION_ERROR * visits.mean()
        records.append(record("duration" if usable else "left out", point, n, visits.mean(), error))
        records += level_record(point, results, n) if n else []
    return records


def fitter_children(point, n):
    """Return M (N - n) A: about how many children a generation align a further block."""
    return point["M"] * (point["N"] - n) * alignment_probability(point["K"], point["q"])


def measure_loss(rng, seconds, seed):
    """Measure the time to loss and the level of one epoch that is lost now and then.

    Half of the draws are held to epochs in which fitter children are common.
    """
    candidates, fewest_fitter = [], rng.choice([0, COMMON])
    while not len(candidates):
        point = draw(rng)
        # The window is wider than the one that is judged, which goes by the measurement.
        times = 10 ** np.minimum(refined.log10_loss_time(**point), 99)
        steps = np.minimum(PLAIN_LOSSES * times, SPLITTING_GENERATIONS)
        affordable = steps * point["M"] <= work_in(point, 2 * seconds)
        wanted = fitter_children(point, np.arange(point["N"] + 1)) >= fewest_fitter
        candidates = np.flatnonzero(wanted & affordable & (times > 30) & (times < 3e8))
    return loss_records(point, int(rng.choice(candidates)), seconds, seed)


def loss_records(point, n, seconds, seed):
    """Measure the time to loss of epoch n, by splitting if need be, and its level."""
    results = simulate(point, 64, seconds, seed, ["loss", "innovation"], start_epoch=n)
    losses = results["steady_losses"][:, n].sum()
    time, error = results["steady_exposure"][:, n].sum() / max(losses, 1), max(losses, 1) ** -0.5
    if error > LOSS_ERROR:
        options = {"seed": seed, "rtol": 0.3, "max_work": work_in(point, 6 * seconds), "threads": 1}
        with suppress(InputError):  # the population is too large for this much work
            found = epochal.loss_time(**point, epoch=n, **options)
            time = found["mean_time"].item()
            error = np.log(found["mean_time_high"] / found["mean_time_low"]).item() / 4
    kind = "loss" if error <= LOSS_ERROR else "loss left out"
    return [record(kind, point, n, time, error * time), *level_record(point, results, n)]


def measurements(measure, settings, seconds, seed, folder):
    """Yield the records of so many settings, from ``folder`` as far as they are kept there."""
    for index in range(settings):
        name = f"{measure.__name__}-{seed}-{seconds:g}-{index}.json"
        if folder and (folder / name).exists():
            yield from json.loads((folder / name).read_text())
            continue
        rng = np.random.default_rng([seed, index, measure is measure_loss])
        records = measure(rng, seconds, seed)
        if folder:
            (folder / name).write_text(json.dumps(records))
        yield from records


@lru_cache(maxsize=1)
def theory_at(N, K, q, M):
    """Return every prediction for one setting."""
    return epochal.predict(N=N, K=K, q=q, M=M).squeeze(list("NKqM")).load()


def judged(row):
    """Return a record with its flag, and with how far the paper and the refined theory miss it.

    A miss is a difference for levels and a factor for times. No prediction is an infinite miss.
    """
    theory, (paper, ours) = theory_at(*(row[key] for key in "NKqM")), PREDICTIONS[row["kind"]]
    row = row | {"holds": bool(theory[f"{ours}_holds"].values[row["epoch"]])}
    for whose, name in (("paper", paper), ("refined", ours)):
        value = theory[name].values[row["epoch"]]
        value = row[whose] = float(10 ** min(value, 300) if row["kind"] == "loss" else value)
        if not value > 0:
            row[f"{whose}_miss"] = np.inf
        elif row["kind"] == "level":
            row[f"{whose}_miss"] = abs(value - row["value"])
        else:
            row[f"{whose}_miss"] = max(value / row["value"], row["value"] / value)
    return row


def table(records):
    """Return the table of accuracy inside and outside the flags, and the misses inside."""
    rows = [judged(row) for row in records if row["kind"] in PREDICTIONS]
    headers = "Quantity, bound", "Flag", "Cases", "Paper: median, within", "Refined: median, within"
    lines, misses = [f"| {' | '.join(headers)} | Refined: worst |", "| --- " * 6 + "|"], []
    for (kind, (title, bound)), flag in product(BOUNDS.items(), (True, False)):
        cases = [row for row in rows if (row["kind"], row["holds"]) == (kind, flag)]
        if not cases:
            continue
        style = ("{:.2g}" if bound < 1 else "×{:.3g}").format
        cells = [f"{title}, {style(bound)}", str(flag).lower(), f"{len(cases):,}"]
        for whose in ("paper", "refined"):
            errors = np.array([row[f"{whose}_miss"] for row in cases])
            cells.append(f"{style(np.median(errors))}, {np.mean(errors <= bound):.1%}")
        cells.append(style(errors[np.isfinite(errors)].max(initial=0)))
        lines.append(f"| {' | '.join(cells)} |")
        misses += [str(row) for row in cases if flag and row["refined_miss"] > bound]
    for kind in ("left out", "loss left out"):
        misses.append(f"{kind}: {sum(row['kind'] == kind for row in records)}")
    return "\n".join([*lines, "", *misses])


def main():
    """Measure the settings that the command line asks for, and print the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=2, help="the flags were set on seed 1")
    parser.add_argument("--climbs", type=int, default=160, help="settings for durations")
    parser.add_argument("--losses", type=int, default=260, help="settings for times to loss")
    parser.add_argument("--seconds", type=float, default=1, help="of modelled work for a setting")
    parser.add_argument("--keep", type=Path, metavar="FOLDER")
    args = parser.parse_args()
    if args.keep:
        args.keep.mkdir(parents=True, exist_ok=True)
    records = [
        *measurements(measure_climb, args.climbs, args.seconds, args.seed, args.keep),
        *measurements(measure_loss, args.losses, args.seconds, args.seed, args.keep),
    ]
    print(table(records))


if __name__ == "__main__":
    main()

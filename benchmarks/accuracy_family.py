"""The refined theory against the simulated GA: with crossover, and for the family without it.

Run it with ``uv run python benchmarks/accuracy_family.py``; docs/refined.md describes the method.
It prints a Markdown table, then every miss where a flag is true. With ``--keep FOLDER`` the
measurements are stored there, and a later call with the same options reuses them.
"""

import argparse
import json
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
from accuracy import PREDICTIONS, checked, loss_records, measure_climb, simulate, step, work_in

import epochal
from epochal.pipeline.block_ga.predictions.algorithm import refined_options
from epochal.theory import refined

GROUPS = {"crossover": "Crossover", "family": "Family"}
FITNESS = ("n + 1", "n ** 2", "sqrt(n)", "1.05 ** n", "1.3 ** n", "2 ** n", "1 + 0.2 * n")
PRESSURES = {"tournament": (2, 5), "rank": (1.1, 2), "truncation": (1.2, 5)}
LOWEST_Q = 1e-5
BOUNDS = {
    "level": ("Level, 2% of the step", 0.02),
    "loss": ("Time to loss, ×2", 2),
    "threshold": ("`critical_q`, ×1.1", 1.1),
    "duration": ("Duration, ×2", 2),
}


def spread(rng, low, high):
    """Draw a number of three digits, uniformly in its logarithm."""
    return float(f"{low * (high / low) ** rng.uniform():.3g}")


def draw(group, rng):
    """Draw a setting with crossover, or one of the family."""
    point = {"N": int(rng.integers(4, 21)), "M": round(spread(rng, 25, 2000))}
    point["q"] = spread(rng, 1e-4, 1e-2)
    if group == "crossover":
        point |= {"K": int(rng.integers(2, 11)), "crossover": min(spread(rng, 0.05, 3), 1)}
        return point | {"operator": str(rng.choice(["one-point", "two-point", "uniform"]))}
    point["K"] = int(rng.integers(1, 9))
    point["landscape"] = str(rng.choice(["royal-road", "staircase"]))
    rule = point["selection"] = str(rng.choice(["proportional", *PRESSURES]))
    if rule == "proportional":
        return point | {"fitness": str(rng.choice(FITNESS))}
    pressure = spread(rng, *PRESSURES[rule])
    return point | {"pressure": round(pressure) if rule == "tournament" else pressure}


def draw_epoch(rng, point):
    """Draw the last epoch, or with the same chance one of those from 2 up to it."""
    return point["N"] if rng.uniform() < 0.5 else int(rng.integers(2, point["N"]))


def threshold(point, n, horizon):
    """Return the refined theory's threshold of epoch n, and its flag."""
    model, complete = checked(point)
    options = refined_options(model.setting(complete))
    rates, holds = refined.critical_q(point["N"], point["K"], point["M"], horizon, **options)
    return float(rates[n]), bool(holds[n])


def climb(group, rng, seconds, seed):
    """Measure the first visits and the levels in runs from random strings."""
    return measure_climb(rng, seconds, seed, partial(draw, group))


def frequent_loss(group, rng, seconds, seed):
    """Measure an epoch at a q where short runs lose it now and then. No theory has a say."""
    while True:
        point = draw(group, rng)
        n, work = draw_epoch(rng, point), work_in(point, seconds)
        aim = spread(rng, 200, max(work / 100 / point["M"], 400))
        quorum = np.where(np.arange(point["N"] + 1) <= n, 1, point["M"] // 20)
        counts, trial = {"quorum": quorum, "settled": quorum}, 6 * aim * point["M"] / work * seconds
        low, high = bounds = LOWEST_Q, 0.1 / point["K"]
        for _ in range(10):
            q = point["q"] = float(f"{(low * high) ** 0.5:.4g}")
            found = simulate(point, 3, trial, seed + 1, ["loss", "innovation"], n, counts)
            is_brief = found["losses"][:, n].sum() * aim > found["exposure"][:, n].sum()
            low, high = (low, q) if is_brief else (q, high)
        if low not in bounds and high not in bounds:
            return loss_records(point, n, seconds, seed)


def rare_loss(group, rng, seconds, seed):
    """Measure an epoch of a small population at a q where the theory expects 3e4 to 1e7."""
    while True:
        point = draw(group, rng) | {"M": round(spread(rng, 25, 200))}
        n = draw_epoch(rng, point)
        q, _ = threshold(point, n, spread(rng, 3e4, 1e7))
        if LOWEST_Q <= q <= 0.1 / point["K"]:
            return loss_records(point | {"q": float(f"{q:.3g}")}, n, seconds, seed)


def measurements(group, measure, settings, seconds, seed, folder):
    """Yield the records of so many settings, from ``folder`` as far as they are kept there."""
    for index in range(settings):
        name = f"{group}-{measure.__name__}-{seed}-{seconds:g}-{index}.json"
        if folder and (folder / name).exists():
            yield from json.loads((folder / name).read_text())
            continue
        records = measure(group, np.random.default_rng(list(name.encode())), seconds, seed)
        if folder:
            (folder / name).write_text(json.dumps(records))
        yield from records


@lru_cache(maxsize=1)
def theory_at(*keywords):
    """Return every prediction for one setting."""
    return epochal.predict(**dict(keywords)).squeeze().load()


def judged(row):
    """Yield the cases that a record gives, each with its prediction, flag and miss.

    A time to loss also measures the threshold at that horizon. No prediction is an infinite miss.
    """
    kind, n, measured = row["kind"], row["epoch"], row["value"]
    point = {key: row[key] for key in row.keys() - {"kind", "epoch", "value", "error"}}
    if kind not in PREDICTIONS or (kind == "loss" and not 100 <= measured <= 1e7):
        return
    theory, name = theory_at(*sorted(point.items())), PREDICTIONS[kind][1]
    value = float(theory[name][n])
    value = 10 ** min(value, 300) if kind == "loss" else value
    cases = [(kind, measured, value, bool(theory[f"{name}_holds"][n]))]
    if kind == "duration" and measured < 20 and not cases[0][-1]:
        return
    if kind == "loss":
        cases.append(("threshold", point["q"], *threshold(point, n, measured)))
    for kind, measured, value, holds in cases:
        if kind == "level":
            miss = abs(value - measured) / step(point, n)
        else:
            miss = max(value / measured, measured / value)
        miss = float(np.nan_to_num(miss, nan=np.inf, posinf=np.inf))
        yield row | {
            "kind": kind,
            "value": measured,
            "refined": value,
            "holds": holds,
            "miss": miss,
        }


def table(cases):
    """Return the table of accuracy, over all cases and inside the flags, and the misses inside."""
    lines = [
        "| GAs | Quantity, bound | Cases | Median, within | Flag true | Median, within | Worst |"
    ]
    lines, misses = [*lines, "| --- " * 7 + "|"], []
    for group, title in GROUPS.items():
        for kind, (quantity, bound) in BOUNDS.items():
            every = [case for case in cases[group] if case["kind"] == kind]
            trusted = [case for case in every if case["holds"]]
            style, cells = ("{:.2%}" if bound < 1 else "×{:.2f}").format, [title, quantity]
            for some in (every, trusted):
                errors = np.array([case["miss"] for case in some] or [np.nan])
                cells += [len(some), f"{style(np.median(errors))}, {np.mean(errors <= bound):.1%}"]
            cells = [*cells, style(errors.max())] if trusted else [*cells[:-1], "–", "–"]
            lines.append(f"| {' | '.join(map(str, cells))} |")
            misses += [str(case) for case in trusted if case["miss"] > bound]
    return "\n".join([*lines, "", *misses])


def draw_figure(cases, path):
    """Save measured against predicted, with a row for each group."""
    import matplotlib.pyplot as plt

    titles = {
        "level": "top fitness − level, in steps",
        "loss": "time to loss, generations",
        "threshold": "error threshold q",
        "duration": "duration, generations",
    }
    figure, rows = plt.subplots(2, 4, figsize=(13, 6.6), layout="constrained")
    for row, (group, name) in zip(rows, GROUPS.items(), strict=True):
        for axes, (kind, title) in zip(row, titles.items(), strict=True):
            some = [case for case in cases[group] if case["kind"] == kind]
            values = np.array([_as_drawn(case) for case in some]).reshape(-1, 2)
            holds = np.array([case["holds"] for case in some], dtype=bool)
            axes.loglog(*values[~holds].T, "o", ms=4, mfc="none", c="#d55e00", label="flag false")
            axes.loglog(*values[holds].T, "o", ms=3, c="#0072b2", label="flag true")
            ends = np.array([values[:, 1].min(initial=np.inf) / 3, values[:, 1].max(initial=0) * 3])
            axes.plot(ends, ends, c="black", lw=0.6)
            if kind != "level":
                bound = BOUNDS[kind][1]
                axes.fill_between(ends, ends / bound, ends * bound, color="0.9", zorder=0)
            axes.set(
                title=f"{name}: {title}",
                xlabel="predicted",
                ylabel="measured",
            )
            axes.title.set_fontsize(10)
    rows[0, 0].legend()
    figure.savefig(path, dpi=80)


def _as_drawn(case):
    """Return the predicted and the measured value. Levels are drawn as the load."""
    values = np.array([case["refined"], case["value"]])
    if case["kind"] != "level":
        return values
    others = {"kind", "epoch", "value", "error", "refined", "holds", "miss"}
    point = {key: case[key] for key in case.keys() - others}
    model, complete = checked(point)
    top = model.class_fitness(complete)[case["epoch"]]
    return np.maximum((top - values) / step(point, case["epoch"]), 1e-4)


def main():
    """Measure the settings that the command line asks for, and print the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=2)
    parser.add_argument("--climbs", type=int, default=80, help="settings for durations")
    parser.add_argument("--losses", type=int, default=120, help="settings for frequent losses")
    parser.add_argument("--rare", type=int, default=24, help="settings for rare losses")
    parser.add_argument("--seconds", type=float, default=0.4, help="of modelled work for a setting")
    parser.add_argument("--keep", type=Path, metavar="FOLDER")
    parser.add_argument("--figure", type=Path, metavar="FILE")
    args = parser.parse_args()
    if args.keep:
        args.keep.mkdir(parents=True, exist_ok=True)
    plan = ((climb, args.climbs), (frequent_loss, args.losses), (rare_loss, args.rare))
    cases = {
        group: [
            case
            for measure, settings in plan
            for row in measurements(group, measure, settings, args.seconds, args.seed, args.keep)
            for case in judged(row)
        ]
        for group in GROUPS
    }
    print(table(cases))
    if args.figure:
        draw_figure(cases, args.figure)


if __name__ == "__main__":
    main()

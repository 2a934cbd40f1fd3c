"""Reproduce tables 1 and 2 and section 6.9: how long an epoch lasts before it is lost."""

import json
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np

from ....pipeline.block_ga.loss_time.datasets import loss_time
from ....pipeline.report import layers
from ....pipeline.report.chart import Chart, Points
from ....pipeline.report.numbers import interval, number
from ....pipeline.report.page import Figure, Table, Verdict
from ....pipeline.store.files import files_at
from ....pipeline.versions import code_version
from ....theory.royal_road.destabilization import fitness_band, log10_destabilization_time
from ..page import Elements, program
from ..stores import Stores
from .runs import RoyalRoadRuns, panel
from .verdicts import Check, epochs_in_words, listed, span, verdict, within_factor

PRINTED = {
    "g": {6: 3e13, 7: 4.8e8, 8: 9.9e5, 9: 2.5e3, 10: 2600.0},
    "h": {3: 1.7e22, 4: 5.5e8, 5: 21e3, 6: 375.0, 7: 65.0, 8: 28.0, 9: 15.0, 10: 9.0},
    "e": {7: 48e3, 8: 226.0, 9: 35.0, 10: 13.0},
}
"""T_n(0) by panel of figure 1, misprints included."""
FEWEST_LOSSES = 30
_FILE = "paper-loss-times-{}.json"
_MEASURED = ("mean_time", "mean_time_low", "mean_time_high", "converged")

Times = dict[str, Any]


def measure(stores: Stores) -> None:
    """Measure the GA's own times to loss, which is slow, unless this code has saved them."""
    files = files_at(stores.folder)
    for letter, printed in PRINTED.items():
        N, K, q, M = panel(stores, letter).setting
        asked: dict[str, Any] = {"N": N, "K": K, "q": q, "M": M, "epoch": [*printed], "rtol": 0.2}
        source, key = {"epochal": code_version(), "loss_time": asked}, _FILE.format(letter)
        with suppress(ValueError, KeyError, TypeError):
            saved = json.loads(files.read(key) or b"")
            if saved["source"] == source and all(saved[name] for name in _MEASURED):
                continue
        found = loss_time(**asked, client=stores.client)
        values = {name: found[name].values.ravel().tolist() for name in _MEASURED}
        files.update({key: json.dumps({"source": source, **values}).encode()})


def times_to_loss(stores: Stores, letter: str) -> Times:
    """Return the printed, predicted and measured times to loss for a panel of figure 1.

    "true" is from `epochal.loss_time`, and "counted" from the sweep. Each has three rows: the
    estimates and their 95% limits.
    """
    runs, epochs = panel(stores, letter), np.array(list(PRINTED[letter]))
    saved = json.loads(files_at(stores.folder).read(_FILE.format(letter)) or b"")
    measured = np.array([saved[name] for name in _MEASURED], dtype=float)
    view, printed = runs["destabilization"], np.array(list(PRINTED[letter].values()))
    has_losses = view["steady_losses"][epochs] >= FEWEST_LOSSES
    return {
        "epoch": epochs,
        "printed": printed,
        "formula": 10 ** view["paper_log10_mean_time"][epochs],
        "shifted_formula": 10 ** log10_destabilization_time(*runs.setting, shift=True)[epochs],
        "refined": 10 ** view["refined_log10_mean_time"][epochs],
        "refined_in_range": view["refined_mean_time_in_range"][epochs],
        "true": measured[:3],
        "converged": measured[3],
        "printed_over_true": printed / measured[0],
        "counted": np.where(has_losses, view.limits("mean_time", epochs), np.nan),
    }


def _chart(times: Times, title: str, y_label: str, unit: Any) -> Chart:
    n = times["epoch"]
    drawn = [
        *layers.paper(n, times["formula"] / unit, "(6.57)"),
        Points(n, times["printed"] / unit, role="paper", hollow=True, label="as printed"),
        *layers.refined(n, times["refined"] / unit, times["refined_in_range"]),
        Points(n, *times["true"] / unit, label="true, with 95% interval"),
    ]
    return Chart(title, "epoch", y_label, drawn, y_log=True)


def _table_and_figure(stores: Stores, letter: str, title: str) -> Elements:
    """Show the times for a panel of figure 1. Table 1 alone was computed with a shifted share."""
    runs, times = panel(stores, letter), times_to_loss(stores, letter)
    is_outside, is_rough = times["refined_in_range"] == 0, times["converged"] == 0
    columns = {
        "n": times["epoch"].tolist(),
        "Printed": times["printed"],
        "Formula (6.57)": times["formula"],
        **({"With p − 1/M": times["shifted_formula"]} if letter == "g" else {}),
        "Refined": _marked(map(number, times["refined"]), is_outside, " †"),
        "True (95%)": _marked(map(interval, *times["true"]), is_rough, " ‡"),
        "Printed / true": [number(ratio, 2) for ratio in times["printed_over_true"]],
        "Counted in the runs (95%)": list(map(interval, *times["counted"])),
    }
    yield Table(
        list(columns),
        list(zip(*columns.values(), strict=True)),
        title=f"{title}. Mean generations until epoch n is lost: {runs.label}",
        caption="True values are of the bit-level GA, by epochal.loss_time. The last column is "
        f"steady generations per loss in {runs.count} ordinary runs, where they had "
        f"{FEWEST_LOSSES} such losses or more. The two differ for the shortest epochs, which "
        "these runs enter from below and loss_time starts in."
        + " † Outside the range of the refined theory." * any(is_outside)
        + " ‡ The work ran out before the interval was as narrow as asked." * any(is_rough),
        code=program(f'data = times_to_loss(Stores(folder), "{letter}")', times_to_loss),
    )
    charts = [
        _chart(times, "Time to loss", "mean time to loss (generations)", 1),
        _chart(times, "Against the true value", "time / true time", times["true"][0]),
    ]
    name = title.lower().replace(" ", "-")
    yield Figure(name, charts, title=f"{title} as a picture: {runs.label}")


def _marked(cells: Iterable[str], is_marked: Any, mark: str) -> list[str]:
    return [cell + mark * bool(flag) for cell, flag in zip(cells, is_marked, strict=True)]


def _gives_printed(times: Times, name: str = "formula", source: str = "(6.57)") -> Check:
    """Check that a formula gives the printed times, but for rounding."""
    wrong = [
        f"{number(value)} for the printed {number(printed)} at n = {n}"
        for n, value, printed in zip(times["epoch"], times[name], times["printed"], strict=True)
        if not within_factor(value, printed, 1.03)
    ]
    count = len(times["epoch"])
    text = f"{source} gives {count - len(wrong)} of the {count} entries to within 3%"
    return Check(not wrong, f"{text}, but {wrong[0]}." if len(wrong) == 1 else f"{text}.")


def _gives_band(runs: RoyalRoadRuns, low: int, high: int, printed: tuple[float, float]) -> Check:
    band = fitness_band(*runs.setting, low, high)
    return Check(
        np.abs(np.subtract(band, printed)).max() < 0.15,
        f"From 2σ below epoch {low} to 2σ above epoch {high} is {span(band)} (must be within "
        f"0.15); the central 95% in the runs is {span(runs.late_range('mean_fitness'))}.",
    )


def _against_the_ga(times: Times, item: str) -> Verdict:
    """Judge whether the printed times are those of the GA."""
    ratios, most, least = times["printed"] / times["true"]
    is_near, is_far = (least >= 1 / 3) & (most <= 3), (least > 3) | (most < 1 / 3)
    checks = []
    for holds, words, chosen in (
        (True, "within", is_near),
        (None, "too close to tell from", ~is_near & ~is_far),
        (False, "beyond", is_far),
    ):
        if epochs := times["epoch"][chosen].tolist():
            text = f"In {epochs_in_words(epochs)} the printed time is {span(ratios[chosen])} times"
            checks.append(Check(holds, f"{text} the true one, {words} the limit of ×3."))
    return verdict(
        f"{item}, against the GA",
        "These are the mean times for which the epochs last.",
        *checks,
        note="(6.57) takes the share of the top class as Gaussian all the way down to 0, which "
        f"it is not. The refined values are {span(times['refined'] / times['true'][0])} times the "
        "true ones.",
    )


def table_1(stores: Stores) -> Elements:
    """Show and judge the times to loss at the parameters of figure 1(g)."""
    times = times_to_loss(stores, "g")
    yield from _table_and_figure(stores, "g", "Table 1")
    yield verdict(
        "Table 1, as printed",
        "The entries follow from (6.57).",
        _gives_printed(times),
        note=_gives_printed(times, "shifted_formula", "With p − 1/M for p, the formula").text
        + " That entry has a misprinted exponent. The paper does not mention the shift, and "
        "its other times are computed without it.",
    )
    yield _against_the_ga(times, "Table 1")


def table_2(stores: Stores) -> Elements:
    """Show and judge the times to loss at the parameters of figure 1(h)."""
    times = times_to_loss(stores, "h")
    yield from _table_and_figure(stores, "h", "Table 2")
    yield verdict(
        "Table 2, as printed",
        "The entries follow from (6.57), and mean fitness stays between about 4 and 7.",
        _gives_printed(times),
        _gives_band(panel(stores, "h"), 5, 8, (4, 7)),
        note="Misprint: 375 has two digits swapped.",
    )
    yield _against_the_ga(times, "Table 2")


def section_6_9(stores: Stores) -> Elements:
    """Show and judge the times to loss at the parameters of figure 1(e)."""
    times, (_, K, q, M) = times_to_loss(stores, "e"), panel(stores, "g").setting
    yield from _table_and_figure(stores, "e", "Section 6.9")
    crude = np.sqrt(0.01 ** (1 / M) / (K * q))
    yield verdict(
        "Section 6.9, as printed",
        f"For figure 1(e) the times are {listed(times['printed'])}, and mean fitness stays "
        "between 4.7 and 7.1. For figure 1(g), the chance of a loss (6.50) is 1% at n ≈ 12.",
        _gives_printed(times),
        _gives_band(panel(stores, "e"), 7, 9, (4.7, 7.1)),
        Check(abs(crude - 12) < 0.5, f"(6.50) is 1% at n = {number(crude)}."),
        note="The printed band does not follow from the paper's equations. We found no cause.",
    )
    yield _against_the_ga(times, "Section 6.9")

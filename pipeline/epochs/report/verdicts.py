"""Whether each theory fits the runs, judged by the same tolerances."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from ...analysis.point_table import PointTable, PointView
from ...report.numbers import from_log10, interval, number
from ...report.page import Finding, Tone
from ...spelling import in_words
from ..charts.agreement import well_measured
from ..predictions import Predictions, Theory
from .wording import count, largest, place

LEVEL_ERROR = 0.01
FACTORS = {"mean_duration": 1.3, "mean_time": 2.0}
SECTION = "Measurement against theory"
RULE = (
    "A measurement is of one epoch at one grid point. It agrees with a theory if its whole 95% "
    f"interval is within a factor {FACTORS['mean_duration']:g} of a predicted duration, a factor "
    f"{FACTORS['mean_time']:g} of a predicted time to loss, or {LEVEL_ERROR:g} of a predicted "
    "level. It disagrees if none of the interval is, and is otherwise undecided. A theory misses "
    "a quantity if more than a tenth of the decided measurements disagree, and otherwise fits it "
    "if most measurements agree. Those that rest on very few visits, losses or generations are "
    "left out."
)
_QUANTITIES = {
    "level": ("fitness", "levels"),
    "mean_duration": ("durations", "durations"),
    "mean_time": ("destabilization", "times to loss"),
}
_NAMES: dict[Theory, str] = {"paper": "The paper's theory", "refined": "The refined theory"}


class Counts(NamedTuple):
    """The numbers of measurements with each outcome."""

    agree: int
    disagree: int
    undecided: int

    @classmethod
    def of(cls, errors: Any, cases: Any) -> "Counts":
        """Count some cases. ``errors`` are both limits less the prediction, in tolerances."""
        low, high = errors[:, cases]
        agree, disagree = ((low >= -1) & (high <= 1)).sum(), ((low > 1) | (high < -1)).sum()
        return cls(int(agree), int(disagree), int(len(low) - agree - disagree))

    @property
    def tone(self) -> Tone:
        """Return "warning" if the theory misses, "good" if it fits, and otherwise "info"."""
        if 9 * self.disagree > self.agree:
            return "warning"
        return "good" if self.agree > self.disagree + self.undecided else "info"

    def __str__(self) -> str:
        return "{:,} agreeing, {:,} disagreeing and {:,} undecided".format(*self)


def verdicts(
    groups: Mapping[str, PointTable], predictions: Mapping[int, Predictions]
) -> Iterator[Finding]:
    """Yield a finding for each theory that can be compared with some measurement."""
    # Where the paper does not describe the GA, its levels are drawn only as a guide.
    described = [at for at, each in predictions.items() if not each.why_not("paper", "variance")]
    for theory, subject in _NAMES.items():
        by_quantity, details = {}, []
        for name, (group, words) in _QUANTITIES.items():
            table = groups[group]
            errors = _errors(table, name, theory)
            judged = well_measured(table, name) & ~np.isnan(errors).any(axis=0)
            if theory == "paper" and name == "level":
                judged &= np.isin(range(table.count), described)[:, None]
            inside, elsewhere = _claimed(table, name, theory)
            parts = []
            if (cases := judged & inside).any():
                by_quantity[words] = counts = Counts.of(errors, cases)
                parts += [f"{counts}.", _typical(table, name, theory, cases)]
                if counts.tone == "warning":
                    parts.append(_worst(table, name, theory, np.where(cases, errors, 0)))
            if (judged & ~inside).any():
                parts.append(f"Not counted, {elsewhere}: {Counts.of(errors, judged & ~inside)}.")
            if parts:
                details.append(f"{words.capitalize()}: {' '.join(parts)}")
        if details:
            yield _verdict(subject, by_quantity, details)


def _verdict(subject: str, by_quantity: Mapping[str, Counts], details: list[str]) -> Finding:
    if not by_quantity:
        return Finding(f"{subject} is not meant for these settings.", "info", details)
    verbs = {"good": "fits", "warning": "misses", "info": "cannot yet be judged on"}
    clauses = [
        f"{verb} the {in_words(names)}"
        for tone, verb in verbs.items()
        if (names := [words for words, counts in by_quantity.items() if counts.tone == tone])
    ]
    total = Counts(*map(sum, zip(*by_quantity.values(), strict=True)))
    tones = {counts.tone for counts in by_quantity.values()}
    tone: Tone = "warning" if "warning" in tones else "info" if "info" in tones else "good"
    text = (
        f"{subject} {', and '.join(clauses)}. Of {count(sum(total), 'measurement')} that it is "
        f"meant to predict, {total.agree:,} agree with it, {total.disagree:,} disagree, and "
        f"{total.undecided:,} are too imprecise to decide."
    )
    return Finding(text, tone, details, see=[SECTION])


@np.errstate(all="ignore")
def _errors(table: PointTable, name: str, theory: Theory) -> Any:
    """Return both limits of each measurement less its prediction, in tolerances."""
    limits = np.array([table[f"{name}_low"], table[f"{name}_high"]])
    if name == "level":
        return (limits - table[f"{theory}_level"]) / LEVEL_ERROR
    return np.log(limits / table[name] * table[f"{name}_over_{theory}"]) / np.log(FACTORS[name])


def _claimed(table: PointTable, name: str, theory: Theory) -> tuple[Any, str]:
    """Return where a theory is meant to hold, and the words for everywhere else."""
    if theory == "refined":
        return table[f"refined_{name}_in_range"] == 1, "as they lie outside its tested range"
    if name == "mean_duration":
        rarely_lost = table["innovations"] >= 9 * table["losses"]
        return rarely_lost, "as it ignores losses and these often end in one"
    return np.full(table[name].shape, True), ""


def _typical(table: PointTable, name: str, theory: Theory, cases: Any) -> str:
    if name == "level":
        gaps = np.abs(table["level"] - table[f"{theory}_level"])[cases]
        return f"The median error is {number(np.median(gaps), 2)}."
    ratios = table[f"{name}_over_{theory}"][cases]
    return f"The median of measured over predicted is {number(np.median(ratios))}."


@np.errstate(all="ignore")
def _worst(table: PointTable, name: str, theory: Theory, errors: Any) -> str:
    ((point, row),) = largest(np.maximum(errors[0], -errors[1]), 1)
    view, digits = PointView(table, point), 4 if name == "level" else 3
    if name == "mean_time":
        predicted = from_log10(view[f"{theory}_log10_mean_time"][row], digits)
    else:
        predicted = number(view[f"{theory}_{name}"][row], digits)
    measured = interval(*view.limits(name, row), digits)
    return f"{place(view, row)} is furthest off: measured {measured}, predicted {predicted}."

"""What a store holds and how it was made, in words."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import groupby
from os import PathLike
from typing import Any

import numpy as np

from ...errors import InputError
from ..axes import Option, options_with_usual, parameters_of
from ..model import Model
from ..model.analysed import analyses_of
from ..spelling import in_words, point_text
from ..store import summaries
from ..store.files import Location
from ..store.ledger import Ledger
from ..store.recipe import stored_design
from ..store.status import Status
from ..sweeps.sweep import parse_model
from ..versions import versions

_MOST_LISTED = 8


class Account:
    """The sentences that describe the finished runs of a store."""

    def __init__(self, ledger: Ledger, model: Model, status: Status) -> None:
        self._ledger, self._status = ledger, status
        self._model = ledger.schema.applied_to(model)
        started = np.flatnonzero(status.stored_by_point)
        self._points = [ledger.points[number] for number in started]
        self._runs, self._lengths = status.summarised_by_point[started], status.lengths[started]
        self.description = model.describe(self._points)

    @cached_property
    def runs(self) -> str:
        """Return how many runs there are, of what length and at how many grid points."""
        lengths = self._lengths
        length = f"up to {lengths.max():,}" if self._model.stops_early else _span(lengths)
        total = int(self._runs.sum())
        text = f"{total:,} {'run' if total == 1 else 'runs'} of {length} generations"
        if len(self._points) == 1:
            return f"{text}, at one setting of the parameters (a grid point)"
        return (
            f"{text}, {_span(self._runs)} at each of {len(self._points):,} settings of the "
            "parameters (grid points)"
        )

    def budget(self) -> str:
        """Return the sentence on the evaluations that decided the length of runs, if any did."""
        last = {number: r.sweep for r in self._ledger.requests for number in r.points}
        sweeps = (last[number] for number in self._status.stored_by_point.nonzero()[0].tolist())
        amounts = dict.fromkeys(sweep.get("evaluations") for sweep in sweeps)
        texts = [
            f"{amount:,}" if isinstance(amount, int) else amount for amount in amounts if amount
        ]
        if not texts:
            return ""
        return (
            f"{'At some settings, a' if None in amounts else 'A'} run had a budget of "
            f"{in_words(texts, 'or')} evaluations, with the initial population, and "
            f"{'at most ' * self._model.stops_early}as many whole generations as that paid for."
        )

    def rounds(self) -> Iterator[str]:
        """Yield a sentence on each question that has chosen runs of the store."""
        by_words: dict[str, set[int]] = {}
        for table, requests in groupby(self._ledger.requests, lambda request: request.sweep):
            if "until" in table:
                model: Any = parse_model(table)
                words = model.until.describe(model)
                by_words.setdefault(words, set()).update(*(request.points for request in requests))
        started = set(self._status.stored_by_point.nonzero()[0].tolist())
        for words, numbers in by_words.items():
            if started & numbers:
                yield (
                    words[0].upper() + words[1:]
                    if started <= numbers
                    else f"At some settings, {words}"
                )

    def parameters(self) -> str:
        """Return a sentence with the meaning and the values of each parameter."""
        axes, (formulas, tables) = self._ledger.schema.axes, stored_design(self._ledger)
        left_out = options_with_usual(self._model.axes).difference(formulas, *tables)
        parts = []
        for axis in parameters_of(self._model.axes, self._points[0], axes):
            name = axis.name if axis.long_name == axis.name else f"{axis.long_name}, {axis.name}"
            if axis.name == "case":
                cases = list(self._cases())
                listed = f"the cases {in_words(cases)}"
                parts.append(listed if len(cases) <= _MOST_LISTED else f"{len(cases):,} cases")
            elif axis.name in axes or axis.name in left_out:
                used = [p for p in self._points if not isinstance(axis, Option) or axis.applies(p)]
                parts += [f"{name} = {_values([p[axis.name] for p in used])}"] if used else []
            elif axis.name in formulas:
                parts.append(f"{name} = {formulas[axis.name]}")
        return f"The parameters were: {'; '.join(parts)}."

    def _cases(self) -> Iterator[str]:
        started = {point["case"] for point in self._points}
        for case in stored_design(self._ledger)[1]:
            if case["name"] in started:
                own = {key: value for key, value in case.items() if key != "name"}
                yield f"“{case['name']}” ({point_text(own)})" if own else f"“{case['name']}”"

    def methods(self) -> list[str]:
        """Return the methods paragraph, and then each of its references."""
        made = sorted({request.versions["epochal"] for request in self._ledger.requests})
        now, status, seed = versions(), self._status, self._ledger.sweep["seed"]
        libraries = ", ".join(f"{name} {now[name]}" for name in ("numpy", "scipy", "numba"))
        analysed = "" if made == [now["epochal"]] else f" and analysed with {now['epochal']}"
        lacking = int((status.asked_by_point - status.finished_by_point).sum())
        analyses = analyses_of(self._model)
        references = {*self.description.references}.union(*(a.references for a in analyses))
        sentences = [
            self.description.algorithm,
            self.parameters(),
            f"The results rest on {self.runs}.",
            self.budget(),
            f"The sweep is unfinished: it asks for {lacking:,} more." if lacking else "",
            f"Each run had its own stream of random numbers, from the seed {seed}.",
            self.description.analysis,
            *(analysis.describe(self._points) for analysis in analyses),
            *self.rounds(),
            f"Runs were made with epochal {in_words(made)}{analysed} (Python {now['python']}, "
            f"{libraries}).",
        ]
        return [" ".join(filter(None, sentences)), *sorted(references, key=str.lower)]


def _span(counts: Any) -> str:
    least, most = int(counts.min()), int(counts.max())
    return f"{most:,}" if least == most else f"{least:,} to {most:,}"


def _values(values: Sequence[Any]) -> str:
    texts = [f"{v:.6g}" if isinstance(v, float) else str(v) for v in sorted(set(values))]
    if len(texts) > _MOST_LISTED and not isinstance(values[0], str):
        return f"{texts[0]} to {texts[-1]} ({len(texts):,} values)"
    return in_words(texts)


def methods(store: Location) -> str:
    """Return a methods paragraph for the finished runs of a store, followed by its references.

    It gives the algorithm, the parameters, the numbers of runs, the seed, the definitions and
    estimators, and the versions. The store's report shows the same text.
    """
    if not isinstance(store, str | PathLike):
        raise InputError('methods takes the path of a store, as in epochal.methods("demo.zarr").')
    ledger = Ledger.at(store)
    status = Status.of(ledger)
    if not status.stored_by_point.any():
        raise InputError(f"{store} has no finished runs to describe. Run its sweep first.")
    paragraph, *references = Account(ledger, parse_model(ledger.sweep), status).methods()
    if others := sorted(summaries.listed(ledger).made_by - {versions()["epochal"]}):
        paragraph += (
            f" This describes what epochal.analyse gives now. The summaries in the store are those "
            f"of epochal {in_words(others)}, until its sweep is run again."
        )
    return "\n\n".join([paragraph, *references])

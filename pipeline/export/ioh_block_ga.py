"""Describe the GAs on strings of blocks in IOHprofiler's terms: functions, algorithms, evaluations.

Its readers pool runs that share a name, and compare an algorithm across dimensions. So a parameter
that a formula ties to the length of the strings is named by that formula, any other by its value.
"""

import json
import math
import re
import zlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import chain
from typing import Any

import xarray as xr

from ...errors import InputError
from ..formula import Formula
from ..spelling import format_value
from .origin import Origin

_SIZES = ("N", "L", "K")
_NOT_OF_THE_ALGORITHM = {*_SIZES, "landscape", "top", "case"}
_OTHER_IDS = range(10_000, 60_000)  # iohinspector keeps an id in 16 bits

Point = Mapping[str, Any]


class BlockGA:
    """Describes the points of one export. No two functions or algorithms get the same name."""

    def __init__(self, origin: Origin, traces: xr.Dataset) -> None:
        if "best_fitness" not in traces or origin.sweep["model"] != "royal-road":
            raise InputError(
                "The IOHprofiler format needs traces/best_fitness of strings of blocks, which this "
                f"{origin.sweep['model']} selection lacks. Export .csv, .parquet or .nc instead."
            )
        self.best_fitness = traces["best_fitness"]
        self._sweep, self._axes = origin.sweep, origin.schema.axes
        self._cases = {case["name"]: case for case in origin.sweep.get("case", ())}
        given = [*origin.sweep["grid"].values(), *(c.values() for c in self._cases.values())]
        in_formulas = {*re.findall(r"\w+", str([origin.sweep.get("fitness"), given]))}
        # The names that only formulas use have no long name of their own.
        self._options = [
            name
            for name, attrs in origin.schema.parameters.items()
            if name not in _NOT_OF_THE_ALGORITHM
            and not (name in in_formulas and attrs["long_name"] in (name, "parameter of fitness"))
        ]
        self._functions: dict[int, str] = {}
        self._algorithms: dict[tuple[object, ...], list[str]] = {}

    def dimension(self, point: Point) -> int:
        """Return the length of a point's strings."""
        return int(point["L"])

    def evaluations(self, point: Point, generation: int) -> int:
        """Return how many evaluations a run has spent by the end of a generation."""
        return int(point["M"] + generation * (point["M"] - point.get("elite", 0)))

    def targets(self, groups: Mapping[str, xr.Dataset]) -> dict[str, Any]:
        """Return the lowest and the highest fitness, and when each run first had the highest."""
        hit, table = groups["runs"]["first_hit"], groups["epochs"].get("score_fitness")
        if table is None:  # the fitness is the score
            return {"hit": hit, "lowest": 0.0, "highest": 1.0 * hit.coords.get("top", hit["N"])}
        return {"hit": hit, "lowest": table.min("score"), "highest": table.max("score")}

    def function(self, point: Point) -> tuple[int, str]:
        """Return the id and the name of a point's fitness function."""
        landscape, fitness = point.get("landscape", "royal-road"), self._sweep.get("fitness")
        K = point["K"]
        name = re.sub(r"[\W_]", "", f"{landscape.title()}K{K}", flags=re.ASCII)
        if landscape == "royal-road" and fitness is None and K in range(_OTHER_IDS.start):
            return K, name
        used = Formula.parse(fitness, "fitness").names if isinstance(fitness, str) else ()
        identity = json.dumps([landscape, K, fitness, sorted(self._settings(point, used))])
        mark = zlib.crc32(identity.encode())
        if fitness is not None or not re.fullmatch("[a-z]+", landscape):  # the name says too little
            name += f"F{mark:08x}"
        for number in chain(_OTHER_IDS[mark % len(_OTHER_IDS) :], _OTHER_IDS):
            if self._functions.setdefault(number, identity) == identity:
                return number, name
        raise InputError(f"An export holds at most {len(_OTHER_IDS):,} functions. Select fewer.")

    def algorithm(self, point: Point) -> str:
        """Return the name of a point's GA, which says all that the sweep or its case has set."""
        given = self._given(point)
        settings = self._settings(point, (name for name in self._options if name in given))
        values = [f"{name}={format_value(point[name])}" for name in self._options]
        # A store that several sweeps have made can hold points that its last one does not describe.
        if self._algorithms.setdefault((*settings, point["L"], point["K"]), values) != values:
            settings = values
        return " ".join(["GA", *settings])

    def _given(self, point: Point) -> dict[str, Any]:
        """Return what the sweep gives for each parameter at a point: a value or a formula."""
        case = {k: v for k, v in self._cases.get(point.get("case"), {}).items() if k != "name"}
        formulas = {k: v for k, v in self._sweep["grid"].items() if isinstance(v, str)}
        return formulas | case | {axis: point[axis] for axis in self._axes}

    def _settings(self, point: Point, names: Iterable[str]) -> list[str]:
        """Return these parameters as "name=value", or as their formulas with all that those use."""
        given = self._given(point)
        given = ({"q": "qL / L"} if "qL" in given else {"qL": "q * L"}) | given
        values = {k: v for k, v in given.items() if not isinstance(v, str)} | dict(point)
        pending = {
            name: Formula.parse(text, name)
            for name, text in given.items()
            if isinstance(text, str) and not isinstance(point.get(name), str) and name not in _SIZES
        }
        tied: dict[str, list[str]] = {size: [] for size in _SIZES}

        def settings(names: Iterable[str]) -> list[str]:
            known = (name for name in names if name in values)
            each = (tied.get(name, [f"{name}={format_value(values[name])}"]) for name in known)
            return list(dict.fromkeys(chain(*each)))

        while ready := [n for n, f in pending.items() if pending.keys().isdisjoint(f.names)]:
            for name in ready:
                formula = pending.pop(name)
                with suppress(InputError, KeyError):  # then a later sweep has brought the formula
                    number = formula.value({other: values[other] for other in formula.names})
                    is_true = math.isclose(number, values.setdefault(name, number))
                    if is_true and tied.keys() & formula.names:
                        text = re.sub(r"\B | \B", "", formula.text)
                        tied[name] = [f"{name}={text}", *settings(formula.names)]
        return settings(names)

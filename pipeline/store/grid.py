"""Points, which a store keeps in the order of their addition, seen as a sorted grid."""

import itertools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...errors import InputError
from ..model import Point

Derived = dict[str, tuple[list[str], Any]]
"""For each derived parameter, the axes along which it changes, and its values for `laid_out`."""
Describe = Callable[[Point], Mapping[str, Any]]

MAX_CELLS = 10**7
_FEW_CELLS, _PROBES = 256, 6


def is_mostly_empty(cells: int, points: int) -> bool:
    """Return whether a grid has so many cells without a point that it pays to leave them out."""
    return cells - points > max(points, _FEW_CELLS) and points > 0


def laid_out(values: Any) -> NDArray[np.object_]:
    """Return the array of nested lists, or of ``values`` at the flat ``places`` of a ``shape``."""
    if not isinstance(values, Mapping):
        return np.array(values, object)
    array = np.full(values["shape"], None, object)
    array.flat[values["places"]] = values["values"]
    return array


class Grid:
    """The grid of every value that some point has. ``numbers`` is -1 where there is no point.

    ``dims`` may also give the sorted values of each dimension.
    """

    def __init__(self, dims: Iterable[str] | Mapping[str, list[Any]], points: list[Point]) -> None:
        self.points = points
        self.values = (
            dict(dims)
            if isinstance(dims, Mapping)
            else {dim: sorted({point[dim] for point in points}) for dim in dims}
        )
        self.dims = tuple(self.values)
        self.shape = tuple(map(len, self.values.values()))
        if (cells := math.prod(self.shape)) > MAX_CELLS:
            sizes = " × ".join(f"{len(v):,} {name}" for name, v in self.values.items() if v[1:])
            raise InputError(
                f"the store's {len(points):,} points would span a grid of {cells:,} cells "
                f"({sizes}), above the limit of {MAX_CELLS:,}. List unrelated points as [[case]] "
                "tables, or give the sweep a new store with -o."
            )
        self.numbers = np.full(self.shape, -1)
        self.places = {
            dim: np.searchsorted(values, [point[dim] for point in points])
            for dim, values in self.values.items()
        }
        self.numbers[tuple(self.places.values())] = range(len(points))

    @property
    def is_mostly_empty(self) -> bool:
        """Return whether it pays to leave out the cells without a point."""
        return is_mostly_empty(self.numbers.size, len(self.points))

    def derived(self, names: Iterable[str], complete: Callable[[Point], Point]) -> Derived:
        """Return the parameters that are no axes. ``complete`` gives them where no point is."""
        names = [name for name in names if name not in self.values]
        return self.over_axes(lambda cell: {name: cell.get(name) for name in names}, complete)

    def over_axes(self, describe: Describe, complete: Callable[[Point], Point]) -> Derived:
        """Return each value that ``describe`` gives a point, over the axes that change it."""

        def of_cell(values: Point) -> Mapping[str, Any]:
            with suppress(InputError):  # two sweeps can span a corner that makes no sense
                return describe(complete(values))
            return {}

        known = list(map(describe, self.points))
        if self.is_mostly_empty:
            return self._over_few_axes(known, of_cell)
        combinations = itertools.product(*self.values.values())
        cells = [
            known[number] if number >= 0 else of_cell(dict(zip(self.dims, values, strict=True)))
            for number, values in zip(self.numbers.flat, combinations, strict=True)
        ]
        found = {}
        for name in dict.fromkeys(name for cell in known for name in cell):
            values = np.array([cell.get(name) for cell in cells], object).reshape(self.shape)
            dims = list(self.dims)
            for place in reversed(range(len(dims))):
                if (values == values.take([0], place)).all():
                    values = np.asarray(values.take(0, place), object)
                    del dims[place]
            found[name] = (dims, values.tolist())
        return found

    def _over_few_axes(self, known: Sequence[Mapping[str, Any]], of_cell: Describe) -> Derived:
        """Find the axes along which each value changes by probing, and visit no other cells."""
        changes, found = set(), {}
        for number in range(0, len(known), -(-len(known) // _PROBES)):
            own = {dim: self.points[number][dim] for dim in self.dims}
            for dim, values in self.values.items():
                for value in {values[0], values[-1]} - {own[dim]}:
                    probed = of_cell(own | {dim: value}).items()
                    changes |= {(name, dim) for name, v in probed if v != known[number].get(name)}
        for name in dict.fromkeys(name for cell in known for name in cell):
            column = [cell.get(name) for cell in known]
            for more in ((), *zip(self.dims), self.dims):  # in case the probes have missed an axis
                dims = [dim for dim in self.dims if (name, dim) in changes or dim in more]
                shape = [len(self.values[dim]) for dim in dims]
                places = np.ravel_multi_index([self.places[dim] for dim in dims], shape)
                pairs = set(zip(np.broadcast_to(places, len(column)).tolist(), column, strict=True))
                if len(at := dict(pairs)) == len(pairs):
                    break
            if is_mostly_empty(math.prod(shape), len(at)):
                flat = sorted(at)
                found[name] = dims, {"shape": shape, "places": flat, "values": [*map(at.get, flat)]}
                continue
            for place, values in enumerate(itertools.product(*map(self.values.__getitem__, dims))):
                if place not in at:
                    at[place] = of_cell(own | dict(zip(dims, values, strict=True))).get(name)
            ordered = np.array([at[place] for place in sorted(at)], object)
            found[name] = dims, ordered.reshape(shape).tolist()
        return found

    def coordinates(
        self, parameters: Mapping[str, Mapping[str, str]], derived: Derived
    ) -> dict[str, Any]:
        """Return the coordinates for xarray, of parameters with these attributes."""
        found = {dim: ([dim], values) for dim, values in self.values.items()} | derived
        return {n: (found[n][0], _labels(found[n][1]), attrs) for n, attrs in parameters.items()}


def _labels(values: Any) -> Any:
    labels = laid_out(values)
    if any(isinstance(label, str) for label in labels.flat):
        return labels
    return np.array(labels.tolist(), float if None in labels else None)

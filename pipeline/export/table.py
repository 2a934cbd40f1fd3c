"""Turn an extract into a tidy table: one row for each observation, with its parameters."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from ...errors import InputError
from ..analysis.point_table import spread
from ..model.variables import LAST_GENERATION
from .source import STATUSES, Extract, Slab, Written, read, slabs, status


class TidyTable:
    """Makes rows of the variables that have the group's usual dimensions, or fewer."""

    def __init__(self, extract: Extract) -> None:
        data, origin, runs = extract.data, extract.origin, extract.ends
        self._sizes = {dim: data.sizes[dim] for dim in _row_dimensions(data)}
        fits = {n: v for n, v in data.variables.items() if set(v.dims) <= set(self._sizes)}
        order = [*(origin.schema.parameters if origin else ()), *self._sizes]
        keys = (name for name in (*order, *data.coords) if name in fits and name in data.coords)
        self._keys = {name: fits[name].to_base_variable() for name in keys}
        self._values = {name: fits[name] for name in data.data_vars if name in fits}
        self._left_out = {name: v.dims for name, v in data.data_vars.items() if name not in fits}
        self._runs = runs if runs is not None and set(runs.dims) <= set(self._sizes) else None
        self._whole_numbers = extract.whole_numbers
        self._extents = origin.extents_at(self._keys) if origin else {}
        self._wanted = origin.wanted(self._keys) if origin else xr.Variable((), True)
        self._rows = 0
        # Along a dimension of unknown extent, padding shows only as a lack of values.
        known = {*self._extents, *(origin.schema.axes if origin else ())}
        known |= set() if self._runs is None else {"replicate", "generation"}
        self._unsized = set(self._sizes) - known

    @property
    def meanings(self) -> dict[str, dict[str, str]]:
        """Return the long name and units of each column."""
        return {
            str(name): {key: str(v.attrs[key]) for key in ("long_name", "units") if key in v.attrs}
            for name, v in (self._keys | self._values).items()
        }

    def frames(self) -> Iterator[pd.DataFrame]:
        """Yield the rows, a bounded number at a time. The first frame comes even if it is empty."""
        for number, slab in enumerate(slabs(self._sizes)):
            if number and not self._wanted.values[*map(slab.get, self._wanted.dims)].any():
                continue
            exists, codes = self._existing(slab)
            if exists.any() or number == 0:
                frame = self._frame(slab, exists, codes)
                self._rows += len(frame)
                yield frame

    def written(self) -> Written:
        """Return the number of rows so far, with notes on the variables that did not fit."""
        names: dict[Any, list[str]] = {}
        for name, dims in self._left_out.items():
            extra = [dim for dim in dims if dim not in self._sizes]
            names.setdefault(extra[-1], []).append(str(name))
        notes = [
            f"Over {dim}, and so for a table of their own (--over {dim}): {', '.join(others)}."
            for dim, others in names.items()
        ]
        return Written(f"{self._rows:,} rows", notes)

    def _existing(self, slab: Slab) -> tuple[NDArray[np.bool_], NDArray[np.int8] | None]:
        """Return which cells are neither padding nor after their run's end, and their status."""
        exists = read(self._wanted, slab).copy()
        for position, extent in self._extents.values():
            exists &= read(position, slab) < read(extent, slab)
        if self._runs is None:
            return exists, None
        runs = self._runs.isel(slab, missing_dims="ignore").compute(scheduler="sync")
        sizes = dict(zip(slab, exists.shape, strict=True))
        if "generation" in self._keys:
            generation = self._keys["generation"]
            # A run that has not been run keeps one generation, to say so.
            last = runs[LAST_GENERATION.name].fillna(generation.values.flat[0]).variable
            exists &= read(generation, slab) <= spread(last, sizes)
        return exists, spread(status(runs), sizes)

    def _frame(
        self, slab: Slab, exists: NDArray[np.bool_], codes: NDArray[np.int8] | None
    ) -> pd.DataFrame:
        values = {name: read(variable, slab) for name, variable in self._values.items()}
        not_run = values.get("runs", 1) == 0 if codes is None else codes == 0
        not_run = np.broadcast_to(not_run, exists.shape)
        if self._unsized:
            own = (values[n] for n, v in self._values.items() if self._unsized <= set(v.dims))
            exists = exists & (np.any([pd.notna(column) for column in own], axis=0) | not_run)
        columns: dict[Any, Any] = {n: read(key, slab)[exists] for n, key in self._keys.items()}
        if codes is not None:
            columns["status"] = pd.Categorical.from_codes(codes[exists], STATUSES)
        for name, variable in self._values.items():
            column = values[name][exists]
            if "flag_meanings" in variable.attrs:
                columns[name] = _in_words(column, variable.attrs, not_run[exists])
            elif name in self._whole_numbers:
                columns[name] = pd.array(column, "Int64")
            else:
                columns[name] = column
        frame = pd.DataFrame(columns)
        return frame.astype(dict.fromkeys(frame.columns[frame.dtypes == "object"], "string"))


def _row_dimensions(data: xr.Dataset) -> tuple[Any, ...]:
    """Return the commonest dimensions, widened by any that holds names, such as the schemata."""
    shapes = Counter(variable.dims for variable in data.data_vars.values())
    if not shapes:
        raise InputError("The selection has no variables.")
    commonest = set(max(shapes, key=lambda dims: (shapes[dims], len(dims))))
    named = {dim for dim in data.dims if data[dim].dtype.kind in "OUT"}
    widened = (dims for dims in shapes if commonest <= set(dims) <= commonest | named)
    return max(widened, key=len)


def _in_words(flags: NDArray[Any], attrs: Any, not_run: NDArray[np.bool_]) -> pd.Categorical:
    words = [*attrs["flag_meanings"].split(), STATUSES[0]]
    codes = pd.Index(np.array(attrs["flag_values"], float)).get_indexer(flags)
    return pd.Categorical.from_codes(np.where(not_run, len(words) - 1, codes), words)

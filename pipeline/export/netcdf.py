"""Write every variable of a group as NetCDF-4, over the grid, as `epochal.open` shows it."""

from pathlib import Path
from typing import Any

import dask.config
import h5netcdf  # noqa: F401 (so that a missing extra is reported before any work)
import h5py  # type: ignore[import-untyped]  # noqa: F401
import numpy as np
import xarray as xr

from ..model.variables import LAST_GENERATION
from .source import STATUSES, Extract, Written, status


def write(extract: Extract, path: Path) -> Written:
    """Write an extract as NetCDF-4, a chunk at a time."""
    data = _in_chunks(extract.data)
    types = extract.whole_numbers
    if (ends := extract.ends) is not None:
        runs = _in_chunks(ends)
        data[LAST_GENERATION.name] = runs.variables[LAST_GENERATION.name]
        types[LAST_GENERATION.name] = LAST_GENERATION.dtype
        data["status"] = status(runs)
        data["status"].attrs = {
            "long_name": "how the run ended",
            "units": "1",
            "flag_values": range(len(STATUSES)),
            "flag_meanings": " ".join(STATUSES),
        }
    encodings: dict[Any, dict[str, Any]] = {}
    for name, variable in data.data_vars.items():
        encoding = encodings[name] = {}
        if variable.ndim and variable.dtype.kind in "fi":
            encoding |= {"zlib": True, "complevel": 1, "shuffle": True}
            if variable.chunks:  # so that no write has to unpack an earlier one
                encoding["chunksizes"] = tuple(map(max, variable.chunks))
        if name in types:
            encoding |= {"dtype": types[str(name)], "_FillValue": -1}
        if "flag_values" in variable.attrs:  # the CF conventions want the variable's own type
            dtype = encoding.get("dtype", variable.dtype)
            variable.attrs["flag_values"] = np.array(variable.attrs["flag_values"], dtype)
    with dask.config.set(scheduler="sync"):
        data.to_netcdf(path, engine="h5netcdf", encoding=encodings)
    return Written(f"{len(data.data_vars)} variables")


def _in_chunks(data: xr.Dataset) -> xr.Dataset:
    """Return a copy whose stored variables are Dask arrays."""
    data = data.copy()
    for name, variable in data.data_vars.items():
        if not variable.chunks and (chunks := variable.encoding.get("preferred_chunks")):
            data[name] = variable.variable.chunk({dim: chunks[dim] for dim in variable.dims})
    return data

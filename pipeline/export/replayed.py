"""Save one replayed run. Its NetCDF is of the classic kind, which needs no extra."""

from pathlib import PurePath

import xarray as xr

from ...errors import InputError
from ..store.files import Location, split
from . import export
from .placing import refuse_existing, staged


def check_file(file: Location) -> None:
    """Refuse a file that `save` could not write, before the run is simulated."""
    if _suffix(file) not in (".nc", ".csv", ".parquet"):
        raise InputError(f"{file} has no suffix for one run. End it in .nc, .csv or .parquet.")
    refuse_existing(file, "Name another file.")


def save(run: xr.Dataset, file: Location) -> list[str]:
    """Write a run as NetCDF, or its traces as a table. Return the names of what was written."""
    if _suffix(file) == ".nc":
        # Classic NetCDF has no integers of 64 bits.
        large = {n: v for n, v in run.coords.items() if v.dtype.kind == "i" and v.max() >= 2**31}
        run = run.assign_coords({name: value.astype(float) for name, value in large.items()})
        with staged(file, replace=False) as path:
            run.to_netcdf(path, engine="scipy")
    else:
        # One row for each generation, so only the traces that are single numbers.
        run = run[[name for name, v in run.data_vars.items() if v.dims == ("generation",)]]
        export(run, file)
    return list(map(str, run.data_vars))


def _suffix(file: Location) -> str:
    return PurePath(split(file)[1]).suffix.lower()

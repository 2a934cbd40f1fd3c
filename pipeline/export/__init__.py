"""Write one group of a store, or a selection of it, for other tools. One module for each format."""

from collections.abc import Mapping, Sequence
from importlib import import_module
from pathlib import PurePath
from typing import Any

from ...errors import InputError
from ..store.files import Location, split
from ..store.view import announce_outdated
from .placing import refuse_existing, staged
from .source import Source, Written, read_source

_FORMATS = {".csv": "csv", ".parquet": "parquet", ".nc": "netcdf", ".zip": "iohprofiler"}
_EXTRAS = {"pyarrow": "parquet", "h5netcdf": "netcdf", "h5py": "netcdf"}


def export(
    source: Source,
    file: Location,
    group: str | None = None,
    *,
    select: Mapping[str, Any] | None = None,
    variables: str | Sequence[str] = (),
    over: str | None = None,
    overwrite: bool = False,
) -> Written:
    """Write a group to a file, in bounded memory. The file appears whole or not at all.

    Parameters
    ----------
    source
        A store, a selection from `epochal.open`, or any dataset.
    file
        A path or an ``s3://`` URL. Its suffix gives the format: ``.csv`` and ``.parquet`` are
        tidy tables, ``.nc`` is NetCDF, and ``.zip`` is IOHprofiler's format, which is always
        made from the traces.
    group
        By default ``epochs`` (``runs`` for a model without epochs), or else the first group that
        has the ``variables``. A summary of a selected tree describes the runs of that selection.
    select
        A value, a list or a slice (both ends included) by parameter or dimension.
    variables
        The only variable or variables to write.
    over
        Write the variables that are over this dimension, such as ``"bin"``. Variables over
        different dimensions do not fit in one tidy table.

    Returns
    -------
    Written
        What was written, in words, with notes on anything that was left out.
    """
    name = split(file)[1]
    kind = _FORMATS.get(PurePath(name).suffix.lower())
    if kind is None:
        raise InputError(
            f"{file} has no suffix that names a format. "
            "End it in .csv, .parquet, .nc (NetCDF) or .zip (IOHprofiler)."
        )
    if not overwrite:
        refuse_existing(file, "Name another file, or add --overwrite.")
    try:
        writer = import_module(f".{kind}", __name__)
    except ModuleNotFoundError as error:
        extra = _EXTRAS[str(error.name).partition(".")[0]]
        raise InputError(f"{name} needs {error.name}. Install epochal[{extra}].") from None
    variables = [variables] if isinstance(variables, str) else list(variables)
    extract = read_source(source, "traces" if kind == "iohprofiler" else group, variables)
    announce_outdated(extract.data.attrs)
    extract = extract.at(select or {}).restricted_to(variables, over)
    with staged(file, replace=overwrite) as path:
        written: Written = writer.write(extract, path)
    return written

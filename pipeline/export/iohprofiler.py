"""Write the best fitness so far, by evaluations, in IOHprofiler's format, zipped for IOHanalyzer.

Each grid point is a folder with a JSON index and a ``.dat`` file, in which a run has a line for
its first evaluation, for each improvement and for its last evaluation.
"""

import json
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from ...errors import InputError
from ..analysis.point_table import spread
from ..model.variables import LAST_GENERATION
from .ioh_block_ga import BlockGA
from .origin import Origin
from .source import Extract, Written, read, slabs

_FORMAT_VERSION = "1.0.0"  # IOHanalyzer chooses its parser by this
_COLUMNS = {"raw_y", "best_y", "evals", "run_id", "data_id", "instance", "dimension", "suite"}
_COLUMNS |= {"algorithm_name", "algorithm_info", "function_name", "function_id"}
"""The names in iohinspector's tables, which a parameter of a formula can have too."""

Records = list[tuple[int, float]]
"""Pairs of a generation and the best fitness until then."""


def write(extract: Extract, path: Path) -> Written:
    """Write the finished runs of an extract as a zip in IOHprofiler's format."""
    origin, runs = extract.origin, extract.ends
    if origin is None or runs is None:
        raise InputError(
            "The IOHprofiler format needs a store, or a selection of the whole tree of "
            "epochal.open, to know where each run ended."
        )
    ga = BlockGA(origin, extract.data)
    if dropped := [name for name in origin.schema.parameters if name not in runs.coords]:
        raise InputError(f"The selection no longer says its {dropped[0]}. Leave out drop=True.")
    runs = runs.assign(ga.targets(extract.groups))
    grid = {dim: size for dim, size in runs.sizes.items() if dim != "replicate"}
    written = not_run = 0
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for number, index in enumerate(np.argwhere(spread(origin.wanted(runs.variables), grid))):
            at = dict(zip(grid, index, strict=True))
            ends = runs.isel(at).compute(scheduler="sync")
            if finished := int(ends[LAST_GENERATION.name].count()):
                _write_point(archive, f"point{number}", origin, ga, ga.best_fitness.isel(at), ends)
            written += finished
            not_run += ends[LAST_GENERATION.name].size - finished
    if not written:
        raise InputError("No run of this selection is finished. `epochal run` simulates them.")
    notes = [f"{not_run:,} runs have not been run, and are left out."] if not_run else []
    return Written(f"{written:,} runs", notes + _thinning(origin.sweep["record_every"]))


def _thinning(record_every: int) -> list[str]:
    if record_every == 1:
        return []
    return [
        f"With record_every = {record_every}, only the time to the optimum is exact. A lower "
        "fitness counts from the first stored generation that shows it, which can be later."
    ]


def _attribute(name: str, value: Any) -> dict[str, str]:
    """Write a value as a Python literal of a number or of text, since iohinspector evaluates it."""
    is_number = isinstance(value, float) or (isinstance(value, int) and value < 2**63)
    key = f"parameter {name}" if name in _COLUMNS else name
    return {key: repr(value if is_number else str(value))}


def _write_point(
    archive: zipfile.ZipFile,
    folder: str,
    origin: Origin,
    ga: BlockGA,
    best: xr.DataArray,
    ends: xr.Dataset,
) -> None:
    point = {name: ends[name].item() for name in origin.schema.parameters}
    L, every = ga.dimension(point), origin.sweep["record_every"]
    lowest, highest = ends["lowest"].item(), ends["highest"].item()
    number, function = ga.function(point)
    records_file = f"data_f{number}_{function}/IOHprofiler_f{number}_DIM{L}.dat"
    if "replicate" not in ends.dims:
        best, ends = best.expand_dims("replicate"), ends.expand_dims("replicate")
    lasts, hits = ends[LAST_GENERATION.name].values, ends["hit"].values
    stored = np.arange(np.nanmax(lasts) // every + 1) * every
    if "generation" not in best.dims or not np.array_equal(best.generation[: len(stored)], stored):
        raise InputError("The IOHprofiler format needs every generation. Select runs only.")
    improvements = _improvements(best[:, : len(stored)])
    runs = []
    with archive.open(f"{folder}/{records_file}", "w", force_zip64=True) as file:
        for replicate, last, hit, rises in zip(
            best.replicate.values.tolist(), lasts, hits, improvements, strict=True
        ):
            if np.isnan(last):
                continue
            if not np.isnan(hit):  # exact, even between the samples of a thinned trace
                rises = [*(rise for rise in rises if rise[0] < hit), (int(hit), highest)]
            lines = [(ga.evaluations(point, generation), fitness) for generation, fitness in rises]
            (found, top), budget = lines[-1], ga.evaluations(point, int(last))
            if lines[0][0] > 1:  # readers find a run by evaluation 1, which only has a bound
                lines.insert(0, (1, lowest))
            if budget > found:
                lines.append((budget, top))
            text = "".join(f"{count} {fitness:.17g}\n" for count, fitness in lines)
            file.write(f"evaluations raw_y\n{text}".encode())
            solution = {"evals": found, "y": top, "x": []}
            runs.append({"instance": 1, "evals": budget, "best": solution, "replicate": replicate})
    attributes = point | {
        name: origin.sweep[name]
        for name in ("seed", "record_every", "fitness")
        if name in origin.sweep
    }
    index = {
        "version": _FORMAT_VERSION,
        "suite": "epochal",
        "function_id": number,
        "function_name": function,
        "maximization": True,
        "algorithm": {"name": ga.algorithm(point), "info": "".join(_thinning(every))},
        "experiment_attributes": [_attribute(*pair) for pair in attributes.items()],
        "run_attributes": ["replicate"],
        "attributes": ["evaluations", "raw_y"],
        "scenarios": [{"dimension": L, "path": records_file, "runs": runs}],
    }
    archive.writestr(f"{folder}/IOHprofiler_f{number}_{function}.json", json.dumps(index))


def _improvements(best: xr.DataArray) -> Iterator[Records]:
    """Yield, for each replicate, the generations that set a new record."""
    generations = best.generation.values
    records: Records = []
    for slab in slabs(best.sizes):
        for trace in read(best.variable, slab):
            so_far = np.fmax.accumulate(np.append(records[-1][1] if records else -np.inf, trace))
            rises = np.flatnonzero(so_far[1:] > so_far[:-1])
            when = generations[slab["generation"]][rises]
            records += zip(when.tolist(), trace[rises].tolist(), strict=True)
            if slab["generation"].stop == len(generations):
                yield records
                records = []

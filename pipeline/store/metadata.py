"""What surrounds the runs for Zarr and xarray: groups, metadata and coordinates.

All of it follows from the ledger, so any command can bring it up to date, and two that do so at
once write the same bytes. Readers go by the consolidated metadata at the root, written last.
"""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..model import Variable
from ..versions import code_version
from .arrays import (
    METADATA,
    Array,
    Index,
    dtype_name,
    group_metadata,
    intact,
    json_bytes,
    stored_names,
)
from .layout import GENERATION, LABELS, POINT, REPLICATE
from .ledger import FORMAT_ATTRIBUTE, Ledger
from .recipe import enclosing_sweep, recipe

Nodes = dict[str, dict[str, Any]]
"""Metadata by path."""

# Fixed, so that a coordinate can grow under a reader who still has the old shape.
_COORDINATE_CHUNK = {"point": 4096, "replicate": 2**14, "generation": 2**16}
_CONSTANT_POINTS = 256
_FILES_AT_ONCE = 256

_Values = Callable[[tuple[slice, ...]], NDArray[Any]]


def constant_values(ledger: Ledger, variable: Variable) -> NDArray[Any]:
    """Return a constant of every point, padded with missing values."""
    shape = len(ledger.points), ledger.sizes[variable.dims[0]]
    values = np.full(shape, variable.missing, variable.dtype)
    for row, constants in zip(values, ledger.constants, strict=True):
        row[: len(constants[variable.name])] = constants[variable.name]
    return values


def _generations(record_every: int, region: tuple[slice, ...]) -> NDArray[Any]:
    return np.arange(region[0].start, region[0].stop) * record_every


def _labels(ledger: Ledger, group: str) -> Iterator[tuple[Array, _Values]]:
    """Yield the coordinates of a group, and the constants of its points."""
    schema, sizes = ledger.schema, ledger.sizes
    lengths = {d: n for r in reversed(ledger.requests) for d, n in r.chunks.items()}
    # Without that length, as in stores of 0.1.0 and 0.2.0, labels follow the first runs' chunks.
    if fixed := ledger.requests[0].chunks.get(LABELS):
        lengths = dict.fromkeys(lengths, fixed)
    lengths |= _COORDINATE_CHUNK

    def array(name: str, dims: tuple[str, ...], dtype: str, attrs: Mapping[str, Any]) -> Array:
        shape, chunks = (tuple(by_dim[dim] for dim in dims) for by_dim in (sizes, lengths))
        chunks = (_CONSTANT_POINTS, fixed) if fixed and len(dims) > 1 else chunks
        masked = len(dims) > 1 and dtype.startswith("int")
        return Array(f"{group}/{name}", dims, shape, chunks, dtype, attrs, masked)

    used = {dim for v in schema.variables + schema.constants if v.group == group for dim in v.dims}
    for dim in (POINT, REPLICATE, *(d for d in schema.dimensions if d.name in used)):
        values = dim.coordinate(sizes[dim.name])
        yield array(dim.name, (dim.name,), dtype_name(values), dim.attrs), values.__getitem__
    if "generation" in used and not ledger.is_open_ended:
        generations = array("generation", ("generation",), "int64", GENERATION.attrs)
        yield generations, partial(_generations, ledger.layout.record_every)
    for name, stored in stored_names(schema.parameters).items():
        attrs = schema.parameters[name]
        values = np.array([point[name] for point in ledger.points])
        yield array(stored, ("point",), dtype_name(values), attrs), values.__getitem__
    for v in schema.constants:
        if v.group == group:
            values = constant_values(ledger, v)
            yield array(v.name, ("point", *v.dims), v.dtype, v.attrs), values.__getitem__


class ZarrMetadata:
    """The metadata and the coordinates of the per-run groups, in one state of the ledger."""

    def __init__(self, ledger: Ledger) -> None:
        self.ledger, groups = ledger, ledger.layout.groups
        self._labels = [label for group in groups for label in _labels(ledger, group)]
        self.nodes: Nodes = {group: group_metadata({}) for group in groups}
        self.nodes |= {array.path: array.metadata() for array, _ in self._labels}
        stored = stored_names(ledger.schema.parameters)
        for variable in ledger.layout.variables:
            node = ledger.layout.array(variable, ledger.sizes).metadata()
            node["attributes"]["coordinates"] = " ".join(
                map(stored.__getitem__, ledger.schema.parameters)
            )
            self.nodes[variable.path] = node

    def _chunks(self) -> Iterator[tuple[Array, Index, _Values]]:
        return ((array, i, values) for array, values in self._labels for i in array.indices())

    def write(self) -> None:
        """Bring all but the root up to date."""
        pending = metadata_files(self.nodes)
        for array, index, values in self._chunks():
            pending[array.key(index)] = array.encode(values(array.region(index)))
            if len(pending) > _FILES_AT_ONCE:
                self.ledger.fence.update(pending)
                pending = {}
        self.ledger.fence.update(pending)
        if self.ledger.is_open_ended:  # the coordinate of an earlier, lower limit
            for folder in (f"{group}/generation" for group in self.ledger.layout.groups):
                self.ledger.fence.delete(self.ledger.files.keys(folder))
                self.ledger.files.remove_folder(folder)

    def damaged(self) -> list[str]:
        """Return the keys of the files, but for the root, that differ from the ledger."""
        files = self.ledger.files
        found = list(files.differing(metadata_files(self.nodes)))
        for array, index, values in self._chunks():
            content, expected = files.read(array.key(index)), values(array.region(index))
            # By value, since another release of the compressor can give other bytes.
            if not intact(content) or array.encode(expected) != array.encode(
                array.decode(content, files.location, index)
            ):
                found.append(array.key(index))
        return found

    def root(self, summaries: Nodes, attrs: Mapping[str, Any]) -> bytes:
        """Return the root's file, with these summaries and further attributes."""
        return root_file({**root_attrs(self.ledger), **attrs}, self.nodes | summaries)

    def is_root(self, content: bytes | None, root: bytes) -> bool:
        """Return whether a stored root is this one, but for how other code words the sweeps."""
        if content == root or self.ledger.requests[-1].versions["epochal"] == code_version():
            return content == root
        with suppress(ValueError, KeyError, TypeError, AttributeError):
            ours, theirs = json.loads(root), json.loads(content or b"")
            for document, name in product((ours, theirs), ("sweep", "recipe")):
                document["attributes"].pop(name, None)
            return json_bytes(ours) == json_bytes(theirs)
        return False


def root_attrs(ledger: Ledger) -> dict[str, Any]:
    """Return the attributes that say what a store holds, and what made it."""
    request = ledger.requests[-1]
    return {
        FORMAT_ATTRIBUTE: request.format,
        "stream_version": request.identity["stream version"],
        "sweep": json.dumps(enclosing_sweep(ledger)),
        "recipe": json.dumps(recipe(ledger)),
        "versions": json.dumps(request.versions),
    }


def root_file(attrs: Mapping[str, Any], nodes: Nodes) -> bytes:
    """Return the metadata of a root that lists these groups and arrays."""
    listing = {"kind": "inline", "must_understand": False, "metadata": dict(sorted(nodes.items()))}
    return json_bytes(group_metadata(attrs) | {"consolidated_metadata": listing})


def metadata_files(nodes: Nodes) -> dict[str, bytes]:
    """Return the file of each group and array."""
    return {f"{path}/{METADATA}": json_bytes(metadata) for path, metadata in nodes.items()}

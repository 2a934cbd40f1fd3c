"""Summary groups, which are replaced whole.

The root lists them, with the checksums of their chunks, only while they are complete and describe
the finished runs. Each says which state of the ledger it summarises, and which code did so.
"""

import json
import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..versions import code_version
from . import format_1
from .arrays import (
    METADATA,
    Array,
    DamagedFileError,
    Index,
    chunked,
    dtype_name,
    group_metadata,
    intact,
    json_bytes,
    stated_crc,
    stored_names,
)
from .grid import is_mostly_empty
from .ledger import ChangedError, Ledger
from .metadata import Nodes, ZarrMetadata, metadata_files
from .request import FOLDER
from .spool import Spool, spool_for

if TYPE_CHECKING:
    import xarray as xr

_CHUNK_VALUES = 2**18
_KEYS_AT_ONCE = 64
_CHECKSUMS = "summary_checksums"
_NAME = "name_in_epochal"
_OUR_ARRAY = b'{"zarr_format":3,"node_type":"array","shape"'  # Zarr itself indents its JSON


def _group(path: str) -> str:
    return path.partition("/")[0]


class Listing(NamedTuple):
    """The summaries as the root lists them. Format 1 has no ``checksums``."""

    nodes: Nodes
    checksums: dict[str, int] | None = None

    @property
    def groups(self) -> list[str]:
        """Return the names of the groups."""
        return [path for path in self.nodes if "/" not in path]

    @property
    def is_of_this_code(self) -> bool:
        """Return whether there are summaries, and the installed epochal made them."""
        made_by = {self.nodes[group]["attributes"].get("epochal") for group in self.groups}
        return made_by == {code_version()}

    def arrays(self) -> list[Array]:
        """Return the arrays of all groups."""
        return [Array.described_by(path, node) for path, node in self.nodes.items() if "/" in path]

    def chunks(self, array: Array) -> Iterator[tuple[str, Index]]:
        """Yield the key and the index of each chunk that holds values. The others read as NaN."""
        chunks = ((array.key(index), index) for index in array.indices())
        return (chunk for chunk in chunks if self.checksums is None or chunk[0] in self.checksums)

    def fits(self, key: str, content: bytes | None) -> bool:
        """Return whether this is the chunk that was listed."""
        listed = self.checksums
        return intact(content) and (listed is None or stated_crc(content) == listed[key])

    def root(self, metadata: ZarrMetadata) -> bytes:
        """Return the root's file with this listing."""
        attrs = {} if self.checksums is None else {_CHECKSUMS: json.dumps(self.checksums)}
        return metadata.root(self.nodes, attrs)


def listed(ledger: Ledger) -> Listing:
    """Return the summaries that the root lists, or none unless they describe this ledger."""
    with suppress(ValueError, KeyError, TypeError):  # a damaged root lists nothing
        root = json.loads(ledger.files.read(METADATA) or b"")
        nodes = dict(root["consolidated_metadata"]["metadata"])
        nodes = {path: n for path, n in nodes.items() if _group(path) not in ledger.layout.groups}
        described = {nodes[_group(path)]["attributes"]["summarises"] for path in nodes}
        if described == {ledger.fingerprint}:
            has_checksums = ledger.requests[-1].format > 1
            checksums = json.loads(root["attributes"][_CHECKSUMS]) if has_checksums else None
            (listing := Listing(nodes, checksums)).arrays()
            return listing
    return Listing({})


def damaged(ledger: Ledger, listing: Listing) -> list[str]:
    """Return the keys of the summaries' files that are not the listed ones."""
    if found := list(ledger.files.differing(metadata_files(listing.nodes))):
        return found
    keys = [key for array in listing.arrays() for key, _ in listing.chunks(array)]
    if set(keys) != set(listing.checksums or keys):
        return [METADATA]
    parts = (keys[first : first + _KEYS_AT_ONCE] for first in range(0, len(keys), _KEYS_AT_ONCE))
    contents = chain.from_iterable(ledger.files.read_all(part).items() for part in parts)
    return [key for key, content in contents if not listing.fits(key, content)]


def up_to_date(ledger: Ledger) -> bool:
    """Return whether sound summaries by the installed epochal describe the finished runs."""
    listing = listed(ledger)
    return listing.is_of_this_code and not damaged(ledger, listing)


def withdraw(metadata: ZarrMetadata, wanted: Callable[[], bool] = lambda: True) -> None:
    """Show readers the per-run groups alone, if that is still ``wanted`` at the last moment.

    For readers who pass over the root, an empty array takes the place of each summary group.
    Deleting the group would not do, since a deletion can land after a later command has ended.
    """
    files = metadata.ledger.files
    others = set(files.names()) - {FOLDER, METADATA, *metadata.nodes}
    found = files.read_all(f"{name}/{METADATA}" for name in sorted(others))
    empty = Array("", ("withdrawn",), (0,), (1,), "float32", {"summarises": None}).metadata()
    ours = (key for key, group in found.items() if b'"summarises"' in (group or b""))
    root = {METADATA: Listing({}).root(metadata)}
    metadata.ledger.fence.update(root | dict.fromkeys(ours, json_bytes(empty)), wanted)


def _encode(ledger: Ledger, groups: Mapping[str, "xr.Dataset"], files: Spool) -> Listing:
    """Put the files of these groups into a spool, and return their listing."""
    from . import sparse

    nodes: Nodes = {}
    checksums = {}
    for group, dataset in groups.items():
        origin = {"summarises": ledger.fingerprint, "epochal": code_version()}
        nodes[group] = group_metadata({**dataset.attrs, **origin})
        stored = stored_names(map(str, dataset.variables))
        grid = dataset["runs"].dims if "runs" in dataset else ()
        places = np.nonzero(dataset["runs"].values) if grid else ()
        in_shards = grid and is_mostly_empty(dataset["runs"].size, len(places[0]))
        for name, variable in dataset.variables.items():
            attrs = dict(variable.attrs)
            if stored[str(name)] != name:
                attrs[_NAME] = name
            others = sorted(stored[str(c)] for c in dataset[name].coords if c not in dataset.dims)
            if others and name in dataset.data_vars:
                attrs["coordinates"] = " ".join(others)
            path, dims = f"{group}/{stored[str(name)]}", tuple(map(str, variable.dims))
            shape, dtype = variable.shape, dtype_name(np.empty(0, variable.dtype))
            array = Array(path, dims, shape, chunked(shape, _CHUNK_VALUES), dtype, attrs)
            if in_shards and dims[: len(grid)] == grid and sparse.is_lazy(variable):
                table = sparse.at_places(variable, dict(zip(dims, places, strict=False)))
                nodes[path], key, content = sparse.sharded(array, places, table)
                files[key], checksums[key] = content, stated_crc(content)
                continue
            values = variable if sparse.is_lazy(variable) else variable.values
            nodes[array.path] = array.metadata()
            is_sparse = array.chunks != shape and dtype.startswith("float")
            present = set(ledger.files.keys(array.path)) if is_sparse else set()
            for index in array.indices():
                key, part = array.key(index), np.asarray(values[array.region(index)])
                if not (is_sparse and np.isnan(part).all()):
                    files[key] = content = array.encode(part)
                    checksums[key] = stated_crc(content)
                elif key in present:
                    files[key] = array.encode(part)
    files.update(metadata_files(nodes))
    return Listing(nodes, dict(sorted(checksums.items())))


def write(metadata: ZarrMetadata, groups: Mapping[str, "xr.Dataset"]) -> bool:
    """Make these the store's summaries, and return whether any file changed."""
    ledger, fence = metadata.ledger, metadata.ledger.fence
    with spool_for(ledger.files) as files:
        listing = _encode(ledger, groups, files)
        root = {METADATA: listing.root(metadata)}
        if not any(map(ledger.files.differing, chain([root], files.batches()))):
            return False
        settled = (root[METADATA], Listing({}).root(metadata))
        withdraw(metadata, lambda: ledger.files.read(METADATA) not in settled)
        fence.discard_staged()  # so that a command of the same sweep cannot withdraw these later
        for batch in files.batches():
            fence.update(batch)
    fence.delete(_abandoned(ledger, listing))
    fence.update(root)
    return True


def _abandoned(ledger: Ledger, listing: Listing) -> list[str]:
    """List the files of arrays that other code of ours wrote into these groups."""
    paths = {f"{group}/{name}" for group in listing.groups for name in ledger.files.names(group)}
    found = ledger.files.read_all(f"{path}/{METADATA}" for path in paths - set(listing.nodes))
    ours = (key for key, content in found.items() if (content or b"").startswith(_OUR_ARRAY))
    keys = (key for own in ours for key in ledger.files.keys(own.rpartition("/")[0]))
    return sorted(key for key in keys if key.rpartition("/")[2].split(".")[0] in ("c", "zarr"))


def _is_large(array: Array) -> bool:
    """Return whether an array of numbers has several chunks. A shard counts as one."""
    is_numbers = array.dtype.startswith("float") and len(array.dims) > 1
    return is_numbers and math.prod(array.shape) > math.prod(array.chunks)


def _read_chunk(
    ledger: Ledger, listing: Listing, array: Array, index: Index
) -> NDArray[Any] | None:
    key, location = array.key(index), ledger.files.location
    if listing.checksums is not None and key not in listing.checksums:
        return None
    is_sound = listing.fits(key, content := ledger.files.read(key))
    # In format 1, no checksum would tell of a change.
    if (not is_sound or listing.checksums is None) and listed(ledger) != listing:
        raise ChangedError(location)
    if not is_sound:
        raise DamagedFileError(location, key, content is None)
    return array.decode(content, location, index)


def read(ledger: Ledger, listing: Listing | None = None) -> dict[str, "xr.Dataset"]:
    """Return the summaries that describe this ledger, if any. Large arrays load on use."""
    import xarray as xr

    from . import sparse
    from .chunked import ChunkedArray, when_used

    listing, location = listing or listed(ledger), ledger.files.location
    arrays = listing.arrays()
    keys = {array.path: [key for key, _ in listing.chunks(array)] for array in arrays}
    small = {array.path: keys[array.path] for array in arrays if not _is_large(array)}
    contents = ledger.files.read_all(chain(*small.values()))
    variables: dict[str, dict[str, Any]] = {group: {} for group in listing.groups}
    if not set(listing.checksums or ()) <= set(chain(*keys.values())):
        raise DamagedFileError(location, METADATA, False)
    coordinates = set()
    numbers: dict[str, Any] = {}
    # Shards come last, since they hold the cells in which their group has runs.
    shards = {a.path: sparse.inner_chunks(listing.nodes[a.path]) for a in arrays}
    for array in sorted(arrays, key=lambda array: shards[array.path] is not None):
        for key in small.get(array.path, ()):
            if not listing.fits(key, contents[key]):
                if listed(ledger) != listing:  # a running command has withdrawn or replaced them
                    return read(ledger)
                raise DamagedFileError(location, key, contents[key] is None)
        attrs = dict(array.attrs)
        group, _, name = array.path.partition("/")
        coordinates |= {(group, other) for other in attrs.pop("coordinates", "").split()}
        name = attrs.pop(_NAME, name)
        if inner := shards[array.path]:
            if group not in numbers:
                has_runs = variables[group]["runs"].values > 0
                numbers[group] = sparse.numbered(has_runs), np.nonzero(has_runs)
            shard = contents.pop(array.key((0,) * len(inner))) or b""
            table = sparse.table_in(
                shard, replace(array, chunks=inner), numbers[group][1], location
            )
            variables[group][name] = sparse.over_grid(numbers[group][0], table, array.dims, attrs)
            continue
        if array.path not in small:
            data = when_used(ChunkedArray(array, partial(_read_chunk, ledger, listing)))
            variables[group][name] = xr.Variable(array.dims, data, attrs)
            continue
        values = array.blank(array.shape)
        for key, index in listing.chunks(array):
            region, chunk = array.region(index), array.decode(contents.pop(key), location, index)
            values[region] = chunk[tuple(slice(part.stop - part.start) for part in region)]
        variables[group][name] = xr.Variable(array.dims, values, attrs)
    groups = {}
    for group, members in variables.items():
        labels = [
            n for n, stored in stored_names(members).items() if (group, stored) in coordinates
        ]
        dataset = xr.Dataset(members, attrs=listing.nodes[group]["attributes"])
        dataset.attrs |= format_1.outdated(ledger.requests[-1])
        groups[group] = dataset.set_coords(labels)
    return groups

"""Summary groups, which are replaced whole.

The root lists them, with the checksums of their chunks, only while they are complete and describe
the finished runs. Each says which state of the ledger it summarises, and which code did so.
"""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from itertools import chain, takewhile
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..versions import code_version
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

if TYPE_CHECKING:
    import xarray as xr

_CHUNK_VALUES = 2**18
_KEYS_AT_ONCE, _BYTES_AT_ONCE = 64, 2**22
_CHECKSUMS = "summary_checksums"
_NAME = "name_in_epochal"
_OUR_ARRAY = b'{"zarr_format":3,"node_type":"array","shape"'  # Zarr itself indents its JSON


def _group(path: str) -> str:
    return path.partition("/")[0]


class Listing(NamedTuple):
    """The summaries as the root lists them. Without ``checksums``, all chunks exist."""

    nodes: Nodes
    checksums: dict[str, int] | None = None

    @property
    def groups(self) -> list[str]:
        """Return the names of the groups."""
        return [path for path in self.nodes if "/" not in path]

    @property
    def made_by(self) -> set[str]:
        """Return the versions of epochal that made the summaries."""
        return {str(self.nodes[group]["attributes"].get("epochal")) for group in self.groups}

    @property
    def is_of_this_code(self) -> bool:
        """Return whether there are summaries, and the installed epochal made them."""
        return self.made_by == {code_version()}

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
            checksums = json.loads(root["attributes"][_CHECKSUMS]) if ledger.has_checksums else None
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


def withdraw(metadata: ZarrMetadata, wanted: Callable[[], bool]) -> None:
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


def _chunk_files(
    ledger: Ledger, group: str, dataset: "xr.Dataset", nodes: Nodes, checksums: dict[str, int]
) -> Iterator[tuple[str, bytes]]:
    """Yield the key and the content of each chunk of a group. Fill in its nodes and checksums."""
    from .chunked import as_shard
    from .sparse import at_places, is_lazy

    origin = {"summarises": ledger.fingerprint, "epochal": code_version()}
    nodes[group] = group_metadata({**dataset.attrs, **origin})
    stored = stored_names(map(str, dataset.variables))
    grid = dataset["runs"].dims if "runs" in dataset else ()
    places = np.nonzero(dataset["runs"].values) if grid else ()
    in_shards = grid and is_mostly_empty(dataset["runs"].size, len(places[0]))
    for name, variable in dataset.variables.items():
        attrs = variable.attrs | ({} if stored[str(name)] == name else {_NAME: name})
        others = sorted(stored[str(c)] for c in dataset[name].coords if c not in dataset.dims)
        if others and name in dataset.data_vars:
            attrs["coordinates"] = " ".join(others)
        path, dims = f"{group}/{stored[str(name)]}", tuple(map(str, variable.dims))
        shape, dtype = variable.shape, dtype_name(np.empty(0, variable.dtype))
        array = Array(path, dims, shape, chunked(shape, _CHUNK_VALUES), dtype, attrs)
        if in_shards and dims[: len(grid)] == grid and is_lazy(variable):
            table = at_places(variable, dict(zip(grid, places, strict=True)))
            array, shard = as_shard(array, places, table)
            checksums[key := array.key((0,) * len(dims))] = stated_crc(shard)
            yield key, shard
        else:
            values = variable if is_lazy(variable) else variable.values
            leaves_out = array.chunks != shape and dtype.startswith("float")
            present = set(ledger.files.keys(path)) if leaves_out else set()
            for index in array.indices():
                key, part = array.key(index), np.asarray(values[array.region(index)])
                if not (leaves_out and np.isnan(part).all()):
                    checksums[key] = stated_crc(content := array.encode(part))
                    yield key, content
                elif key in present:  # it cannot be deleted, since its key may be used again
                    yield key, array.encode(part)
        nodes[path] = array.metadata()


def _batches(files: Iterable[tuple[str, bytes]]) -> Iterator[dict[str, bytes]]:
    batch, size = {}, 0
    for key, content in files:
        batch[key], size = content, size + len(content)
        if size >= _BYTES_AT_ONCE:
            yield batch
            batch, size = {}, 0
    yield batch


def write(metadata: ZarrMetadata, groups: Mapping[str, "xr.Dataset"]) -> bool:
    """Make these the store's summaries, and return whether any file changed."""
    ledger, files, fence = metadata.ledger, metadata.ledger.files, metadata.ledger.fence
    nodes, checksums, has_changed = Nodes(), dict[str, int](), False

    def withdraw_before_changing(key: str, content: bytes | None) -> None:
        # If the file has changed already, a command of the same sweep is ahead of this one.
        withdraw(metadata, lambda: files.read(key) != content)

    chunks = (_chunk_files(ledger, *group, nodes, checksums) for group in groups.items())
    for batch in filter(None, map(files.differing, _batches(chain.from_iterable(chunks)))):
        withdraw_before_changing(*min(batch.items()))
        fence.write(batch)
        has_changed = True
    listing = Listing(nodes, dict(sorted(checksums.items())))
    if abandoned := _abandoned(ledger, listing):
        withdraw_before_changing(abandoned[0], None)
        fence.delete(abandoned)
    fence.discard_staged()  # so that a command of the same sweep cannot withdraw these later
    for described in (metadata_files(nodes), {METADATA: listing.root(metadata)}):
        fence.write(differing := files.differing(described))
        has_changed |= bool(differing)
    return has_changed


def _abandoned(ledger: Ledger, listing: Listing) -> list[str]:
    """List the files of arrays that other code of ours wrote into these groups."""
    paths = {f"{group}/{name}" for group in listing.groups for name in ledger.files.names(group)}
    found = ledger.files.read_all(f"{path}/{METADATA}" for path in paths - set(listing.nodes))
    ours = (key for key, content in found.items() if (content or b"").startswith(_OUR_ARRAY))
    keys = (key for own in ours for key in ledger.files.keys(own.rpartition("/")[0]))
    return sorted(key for key in keys if key.rpartition("/")[2].split(".")[0] in ("c", "zarr"))


def _is_large(array: Array) -> bool:
    """Return whether an array of numbers has several files."""
    return array.dtype.startswith("float") and len(array.dims) > 1 and max(array.counts) > 1


def _checked(ledger: Ledger, listing: Listing, key: str, content: bytes | None) -> bytes | None:
    if listing.fits(key, content):
        return content
    if listed(ledger) != listing:
        raise ChangedError(ledger.files.location)
    raise DamagedFileError(ledger.files.location, key, content is None)


def _read_chunk(
    ledger: Ledger, listing: Listing, array: Array, index: Index
) -> NDArray[Any] | None:
    key, location = array.key(index), ledger.files.location
    if listing.checksums is not None and key not in listing.checksums:
        return None
    content = _checked(ledger, listing, key, ledger.files.read(key))
    if listing.checksums is None and listed(ledger) != listing:
        raise ChangedError(location)
    return array.decode(content, location, index)


def read(ledger: Ledger) -> dict[str, "xr.Dataset"]:
    """Return the summaries that describe this ledger, if any. Large arrays load on use."""
    import xarray as xr

    from .chunked import chunk_of_shard, read_cells, when_used
    from .sparse import OverGrid

    listing, location = listed(ledger), ledger.files.location
    keys = {key: _is_large(a) for a in listing.arrays() for key, _ in listing.chunks(a)}
    if not keys.keys() >= set(listing.checksums or ()):
        raise DamagedFileError(location, METADATA, False)
    small = ledger.files.read_all(key for key, is_large in keys.items() if not is_large)
    try:
        contents = {key: _checked(ledger, listing, key, c) or b"" for key, c in small.items()}
    except ChangedError:  # a running command has withdrawn or replaced them
        return read(ledger)
    cell_numbers = cache(lambda shape: np.arange(np.prod(shape)).reshape(shape))

    def lazy(array: Array, read_chunk: Callable[..., Any]) -> Any:
        rank = max(1, len([*takewhile(ledger.schema.axes.__contains__, array.dims)]))
        numbers, cells = cell_numbers(array.shape[:rank]), partial(read_cells, array, read_chunk)
        return when_used(OverGrid(numbers, array.shape[rank:], array.dtype, cells))

    variables: dict[str, dict[str, Any]] = {group: {} for group in listing.groups}
    coordinates = set()
    for array in listing.arrays():
        if array.inner_chunks:
            inner, key = (
                replace(array, chunks=array.inner_chunks),
                array.key((0,) * len(array.dims)),
            )
            values = lazy(inner, partial(chunk_of_shard, inner, contents[key]))
        elif _is_large(array):
            values = lazy(array, partial(_read_chunk, ledger, listing, array))
        else:
            values = array.blank(array.shape)
            for key, index in listing.chunks(array):
                region, chunk = array.region(index), array.decode(contents[key], location, index)
                values[region] = chunk[tuple(slice(part.stop - part.start) for part in region)]
        (group, name), attrs = array.path.split("/", 1), dict(array.attrs)
        coordinates |= {(group, other) for other in attrs.pop("coordinates", "").split()}
        name = attrs.pop(_NAME, name)
        variables[group][name] = xr.Variable(array.dims, values, attrs)
    groups = {}
    for group, members in variables.items():
        labels = [n for n, key in stored_names(members).items() if (group, key) in coordinates]
        attrs = listing.nodes[group]["attributes"] | ledger.outdated
        groups[group] = xr.Dataset(members, attrs=attrs).set_coords(labels)
    return groups

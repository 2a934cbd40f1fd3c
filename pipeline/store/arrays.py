"""One Zarr v3 array: its metadata, and its chunks as bytes.

Chunks go straight through Zarr's codecs, since its array class costs a millisecond for each,
reads a missing one as data and drops those that hold only the fill value.
"""

import hashlib
import itertools
import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeGuard

import google_crc32c
import numpy as np
from numcodecs import VLenUTF8, blosc
from numpy.typing import NDArray

from ...errors import DamageError

Index = tuple[int, ...]
METADATA = "zarr.json"
KEY_ENCODINGS = (("default", "."), ("v2", "."), ("default", "/"), ("v2", "/"))
"""Zarr's four ways to name chunks. With them, an array's new chunks can stand beside its old."""
CHECKSUM_BYTES = 4

blosc.use_threads = False  # its threads finish in any order, which changes the bytes


def json_bytes(document: Mapping[str, Any]) -> bytes:
    """Return a document as compact JSON."""
    return json.dumps(document, allow_nan=False, separators=(",", ":")).encode()


def digest(content: bytes) -> str:
    """Return a short text that changes with the content."""
    return hashlib.sha256(content).hexdigest()[:16]


def sealed(fields: Mapping[str, Any]) -> bytes:
    """Return a document as JSON that begins with its own checksum."""
    return json_bytes({"checksum": digest(json_bytes(fields)), **fields})


def unsealed(content: bytes | None) -> dict[str, Any] | None:
    """Return the document that `sealed` wrote, or None if it is missing or corrupt."""
    try:
        fields = dict(json.loads(content or b""))
        return fields if fields.pop("checksum") == digest(json_bytes(fields)) else None
    except (ValueError, KeyError, TypeError, RecursionError):
        return None


def group_metadata(attrs: Mapping[str, Any]) -> dict[str, Any]:
    """Return the metadata of a Zarr group."""
    return {"zarr_format": 3, "node_type": "group", "attributes": dict(attrs)}


def crc(content: bytes) -> int:
    """Return the CRC-32C of some bytes."""
    return int(google_crc32c.value(content))


def with_checksum(content: bytes) -> bytes:
    """Return some bytes, followed by their CRC-32C."""
    return content + crc(content).to_bytes(CHECKSUM_BYTES, "little")


def stated_crc(chunk: bytes) -> int:
    """Return the checksum with which a chunk ends."""
    return int.from_bytes(chunk[-CHECKSUM_BYTES:], "little")


def intact(chunk: bytes | None) -> TypeGuard[bytes]:
    """Return whether a chunk exists and agrees with its own checksum."""
    content = (chunk or b"")[:-CHECKSUM_BYTES]
    return bool(chunk and content and crc(content) == stated_crc(chunk))


class DamagedFileError(DamageError):
    """A file that can be recomputed is missing or corrupt."""

    def __init__(self, location: str, key: str, missing: bool) -> None:
        super().__init__(location, key, missing)
        self.key = key

    def __str__(self) -> str:
        location, key, missing = self.args
        return (
            f"{location}: {key} is {'missing' if missing else 'corrupt'}. "
            "`epochal run` on the store's sweep recomputes it."
        )


def stored_names(names: Iterable[str]) -> dict[str, str]:
    """Return a name for each array of a group that no other has, whatever the letter case.

    On macOS and Windows, the folders of K and k would be one. So the second is stored as k_.
    """
    stored: dict[str, str] = {}
    for name in sorted(names):
        taken = {other.casefold() for other in stored.values()}
        stored[name] = next(
            n for i in itertools.count() if (n := name + "_" * i).casefold() not in taken
        )
    return stored


def dtype_name(values: NDArray[Any]) -> str:
    """Return the `Array.dtype` that holds these values."""
    return "string" if values.dtype.kind in "OUT" else values.dtype.name


def chunked(shape: Index, most: int) -> Index:
    """Return the shape of chunks of at most so many values, which span the last axes first."""
    return tuple(
        min(size, max(1, most // math.prod(shape[axis + 1 :]))) for axis, size in enumerate(shape)
    )


@dataclass(frozen=True)
class Array:
    """The description of one Zarr array.

    ``dtype`` is a NumPy name or "string". Integers are ``masked`` if -1 stands for missing.
    ``key_encoding`` is a position in `KEY_ENCODINGS`. With ``inner_chunks``, a chunk is a shard.
    """

    path: str
    dims: tuple[str, ...]
    shape: Index
    chunks: Index
    dtype: str
    attrs: Mapping[str, Any]
    masked: bool = False
    key_encoding: int = 0
    inner_chunks: Index = ()

    @classmethod
    def described_by(cls, path: str, metadata: Mapping[str, Any]) -> "Array":
        """Return the array that has this metadata."""
        attrs = dict(metadata["attributes"])
        masked = attrs.pop("_FillValue", None) is not None
        dims, shape = tuple(metadata["dimension_names"]), tuple(metadata["shape"])
        chunks = tuple(metadata["chunk_grid"]["configuration"]["chunk_shape"])
        inner = tuple(metadata["codecs"][0].get("configuration", {}).get("chunk_shape", ()))
        return cls(path, dims, shape, chunks, metadata["data_type"], attrs, masked, 0, inner)

    @property
    def fill(self) -> Any:
        """Return the value that stands for a missing one."""
        return {"f": math.nan, "s": "", "b": False}.get(self.dtype[0], -1)

    def metadata(self) -> dict[str, Any]:
        """Return the content of the array's zarr.json."""
        encoding, separator = KEY_ENCODINGS[self.key_encoding]
        little_endian = {"name": "bytes", "configuration": {"endian": "little"}}
        codecs: list[dict[str, Any]] = [{"name": "vlen-utf8", "configuration": {}}]
        if self.dtype != "string":
            compression = {"cname": "lz4", "clevel": 5, "shuffle": "bitshuffle", "blocksize": 0}
            sized = {"typesize": np.dtype(self.dtype).itemsize, **compression}
            codecs = [little_endian, {"name": "blosc", "configuration": sized}]
        codecs.append({"name": "crc32c"})
        if self.inner_chunks:
            shard = {"chunk_shape": list(self.inner_chunks), "codecs": codecs}
            index = {"index_codecs": [little_endian, codecs[-1]], "index_location": "start"}
            codecs = [{"name": "sharding_indexed", "configuration": shard | index}]
        return {
            "zarr_format": 3,
            "node_type": "array",
            "shape": list(self.shape),
            "dimension_names": list(self.dims),
            "data_type": self.dtype,
            "fill_value": "NaN" if self.dtype.startswith("float") else self.fill,
            "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": list(self.chunks)}},
            "chunk_key_encoding": {"name": encoding, "configuration": {"separator": separator}},
            "codecs": codecs,
            # xarray masks an integer only by this attribute, and refuses it on a float.
            "attributes": {**self.attrs, **({"_FillValue": -1} if self.masked else {})},
        }

    def key(self, index: Index) -> str:
        """Return the key of a chunk."""
        encoding, separator = KEY_ENCODINGS[self.key_encoding]
        parts = ("c", *index) if encoding == "default" else index
        return f"{self.path}/{separator.join(map(str, parts))}"

    def index_of(self, key: str) -> Index | None:
        """Return the index of the chunk that has this key, if there is one."""
        index = tuple(map(int, re.findall("[0-9]+", key.removeprefix(self.path))))
        return index if len(index) == len(self.dims) and self.key(index) == key else None

    @property
    def counts(self) -> Index:
        """Return the number of chunks along each dimension."""
        return tuple(-(-size // chunk) for size, chunk in zip(self.shape, self.chunks, strict=True))

    def indices(self) -> Iterator[Index]:
        """Yield the index of every chunk."""
        return itertools.product(*map(range, self.counts))

    def region(self, index: Index) -> tuple[slice, ...]:
        """Return the part of the array that a chunk holds."""
        return tuple(
            slice(i * chunk, min((i + 1) * chunk, size))
            for i, chunk, size in zip(index, self.chunks, self.shape, strict=True)
        )

    def blank(self, shape: Index) -> NDArray[Any]:
        """Return an array of missing values."""
        return np.full(shape, self.fill, object if self.dtype == "string" else self.dtype)

    def padded(self, values: NDArray[Any]) -> NDArray[Any]:
        """Return the values of a whole chunk that begins with these."""
        if values.shape == self.chunks and values.dtype.name == self.dtype:
            return values
        whole = self.blank(self.chunks)
        whole[tuple(map(slice, values.shape)) or ...] = values  # () would keep one text an array
        return whole

    def encode(self, values: NDArray[Any]) -> bytes:
        """Return the bytes of a chunk that begins with these values."""
        values = self.padded(values)
        if self.dtype == "string":
            content = bytes(VLenUTF8().encode(values))
        else:
            content = blosc.compress(np.ascontiguousarray(values), b"lz4", 5, blosc.BITSHUFFLE)
        return with_checksum(content)

    def decode(self, content: bytes | None, location: str, index: Index) -> NDArray[Any]:
        """Return a chunk's values, or raise `DamageError`."""
        if not intact(content):
            raise DamagedFileError(location, self.key(index), content is None)
        if self.dtype == "string":
            values = VLenUTF8().decode(content[:-CHECKSUM_BYTES])
        else:
            values = np.frombuffer(blosc.decompress(content[:-CHECKSUM_BYTES]), self.dtype)
        if values.size != math.prod(self.chunks):
            raise DamagedFileError(location, self.key(index), content is None)
        return values.reshape(self.chunks)  # type: ignore[no-any-return]

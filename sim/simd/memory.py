"""Pointers, and the loads and stores of vectors."""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numpy.typing import NDArray

from .defining import BYTES, I32, I64, WIDE_BYTES, Vector, instruction, resized, spread

Pointer = Any
"""A pointer to the elements of an array, in compiled code. Indexing it checks nothing."""
STACK_REALS = 256
_DATA = 4  # the field of numba's array structure that points to its elements


def aligned(words: int, boundary: int = 64) -> NDArray[np.uint64]:
    """Return uninitialised words that begin at a multiple of ``boundary`` bytes."""
    memory = np.empty(words + 2 * boundary // 8, np.uint64)
    return memory[-memory.ctypes.data % boundary // 8 :][:words]


@instruction
def pointer(array: Any) -> Any:
    """Return a pointer to the first element of a contiguous array."""
    return types.CPointer(array.dtype), lambda b, array: b.extract_value(array, _DATA)


@instruction
def pointers(fields: Any) -> Any:
    """Return a named tuple with each of its arrays, at any depth, replaced by its `pointer`."""

    def converted(kind: Any) -> Any:
        if isinstance(kind, types.BaseNamedTuple):
            return types.BaseTuple.from_types(list(map(converted, kind)), kind.instance_class)
        return types.CPointer(kind.dtype) if isinstance(kind, types.Array) else kind

    def convert(b: Any, kind: Any, value: Any) -> Any:
        if isinstance(kind, types.BaseNamedTuple):
            parts = [convert(b, part, b.extract_value(value, i)) for i, part in enumerate(kind)]
            alike = isinstance(converted(kind), types.NamedUniTuple)
            return (cgutils.pack_array if alike else cgutils.pack_struct)(b, parts)
        return b.extract_value(value, _DATA) if isinstance(kind, types.Array) else value

    return converted(fields), lambda b, value: convert(b, fields, value)


@instruction
def stack_reals() -> Any:
    """Return room for `STACK_REALS` numbers, which lasts until the calling function returns."""
    real = ir.DoubleType()
    return types.CPointer(types.float64), lambda b: cgutils.alloca_once(b, real, STACK_REALS)


@instruction
def offset(start: Any, count: Any) -> Any:
    """Return the pointer ``count`` elements further on."""
    return start, lambda b, start, count: b.gep(start, [resized(b, count, I64)])


def _view(dtype: Any) -> Callable[..., Any]:
    """Return the operation that reads the memory behind a pointer as numbers of this type."""
    llvm = Vector(dtype).llvm.element.as_pointer()
    return instruction(lambda start: (types.CPointer(dtype), lambda b, at: b.bitcast(at, llvm)))


as_bytes = _view(types.uint8)
halves = _view(types.uint32)
"""Return a pointer to 64-bit words as one to twice as many 32-bit numbers."""
as_reals = _view(types.float64)


@instruction
def load(start: Any, index: Any) -> Any:
    """Return the vector that begins at ``start[index]``."""
    vector = Vector(start.dtype)

    def emit(b: Any, start: Any, index: Any) -> Any:
        return b.load(b.bitcast(b.gep(start, [index]), vector.llvm.as_pointer()), align=1)

    return vector, emit


@instruction
def store(start: Any, index: Any, vector: Any) -> Any:
    """Write a vector from ``start[index]`` on."""

    def emit(b: Any, start: Any, index: Any, vector: Any) -> None:
        b.store(vector, b.bitcast(b.gep(start, [index]), vector.type.as_pointer()), align=1)

    return types.void, emit


def _gather(place: Callable[[Any, Any, Any], Any]) -> Callable[..., Any]:
    """Return the operation that fills a vector from a table, at the ``place`` of each key."""

    def gather(table: Any, keys: Any, number: Any) -> Any:
        vector = Vector(table.dtype)

        def emit(b: Any, table: Any, keys: Any, number: Any) -> Any:
            result = vector.llvm(None)
            for lane in map(I32, range(vector.llvm.count)):
                index = place(b, b.zext(b.load(b.gep(keys, [lane])), I64), number)
                result = b.insert_element(result, b.load(b.gep(table, [index])), lane)
            return result

        return vector, emit

    return instruction(gather)


gather_masked = _gather(ir.IRBuilder.and_)
"""Return the vector of ``table[keys[lane] & mask]``. Keys have 8 or 32 bits."""
gather_shifted = _gather(ir.IRBuilder.lshr)
"""Return the vector of ``table[keys[lane] >> shift]``. Keys have 32 bits."""
gather_scaled = _gather(lambda b, key, size: b.lshr(b.mul(key, size), I64(32)))
"""Return the vector of ``table[keys[lane] * size >> 32]``. Keys have 32 bits."""


@instruction
def gather_lanes(table: Any, keys: Any) -> Any:
    """Return the vector of ``table[keys[lane]]``, where ``keys`` is a vector like it."""

    def emit(b: Any, table: Any, keys: Any) -> Any:
        result = keys
        for lane in map(I32, range(keys.type.count)):
            index = b.zext(b.extract_element(keys, lane), I64)
            result = b.insert_element(result, b.load(b.gep(table, [index])), lane)
        return result

    return keys, emit


@instruction
def load_widened(start: Any, index: Any) -> Any:
    """Return the eight bytes from ``start[index]`` on, as a vector of 32-bit numbers."""
    vector, eight = Vector(types.uint32), ir.VectorType(BYTES.llvm.element, 8)

    def emit(b: Any, start: Any, index: Any) -> Any:
        narrow = b.load(b.bitcast(b.gep(start, [index]), eight.as_pointer()), align=1)
        return b.zext(narrow, vector.llvm)

    return vector, emit


@instruction
def load_bytes(numbers: Any, shift: Any) -> Any:
    """Return the vector of the bytes ``numbers[lane] >> shift``, from 32-bit numbers."""

    def emit(b: Any, numbers: Any, shift: Any) -> Any:
        wide = b.load(b.bitcast(numbers, WIDE_BYTES.as_pointer()), align=1)
        return b.trunc(b.lshr(wide, spread(b, shift, WIDE_BYTES)), BYTES.llvm)

    return BYTES, emit


@instruction
def store_bytes(numbers: Any, high: Any, shift: Any, low: Any) -> Any:
    """Set the 32-bit ``numbers[lane]`` to ``high[lane] << shift | low[lane]``."""

    def emit(b: Any, numbers: Any, high: Any, shift: Any, low: Any) -> None:
        above = b.shl(b.zext(high, WIDE_BYTES), spread(b, shift, WIDE_BYTES))
        wide = b.or_(above, b.zext(low, WIDE_BYTES))
        b.store(wide, b.bitcast(numbers, WIDE_BYTES.as_pointer()), align=1)

    return types.void, emit

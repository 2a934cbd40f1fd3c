"""Operations on 64-bit words and on the lanes of vectors."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target

from .defining import (
    BYTES,
    I32,
    I64,
    I128,
    WIDE_BYTES,
    Vector,
    call_llvm,
    instruction,
    is_real,
    spread,
)

signed: Callable[[Any], int] = np.int64  # type: ignore[assignment]
"""Convert to a 64-bit integer, which is what ``int`` means in compiled code."""


@instruction
def scale(word: Any, n: Any) -> Any:
    """Return floor(word · n / 2^64). The rest, ``word * n`` modulo 2^64, can be scaled again."""

    def emit(b: Any, word: Any, n: Any) -> Any:
        return b.trunc(b.lshr(b.mul(b.zext(word, I128), b.zext(n, I128)), I128(64)), I64)

    return types.int64, emit


@instruction
def popcount(value: Any) -> Any:
    """Count the ones in a 64-bit word, or in each lane of a vector."""
    result = value if isinstance(value, Vector) else types.int64
    return result, lambda b, value: call_llvm(b, "ctpop", value.type, value)


@instruction
def lanes(start: Any) -> Any:
    """Return the vector 0, 1, 2, ... of the type that ``start`` points to."""
    vector = Vector(start.dtype)
    return vector, lambda b, start: vector.llvm(list(range(vector.llvm.count)))


def _has_avx2() -> bool:
    """Return whether to name AVX2's instructions, a few of which LLVM does not find itself."""
    return "+avx2" in cpu_target.target_context.codegen().magic_tuple()[2]


def _avx2(b: Any, name: str, x: Any, y: Any) -> Any:
    signature = ir.FunctionType(x.type, [x.type] * 2)
    instruction = cgutils.get_or_insert_function(b.module, signature, f"llvm.x86.avx2.{name}")
    return b.call(instruction, [x, y])


def _permutation(avx2_name: str, group: int) -> Callable[..., Any]:
    """Return the operation that gives each lane the one that its index names, within its group."""

    def emit(b: Any, vector: Any, indices: Any) -> Any:
        if _has_avx2():
            return _avx2(b, avx2_name, vector, indices)
        result = vector
        for first in range(0, vector.type.count, group):
            choices = _shuffle(b, vector, range(first, first + group))
            for place in map(I32, range(first, first + group)):
                index = b.and_(b.extract_element(indices, place), indices.type.element(group - 1))
                result = b.insert_element(result, b.extract_element(choices, index), place)
        return result

    return instruction(lambda vector, indices: (vector, emit))


permute = _permutation("permd", 8)
"""Return the vector whose lane i is lane ``indices[i] % 8`` of one with 32-bit lanes."""
permute_halves = _permutation("pshuf.b", 16)
"""Return in byte i byte ``indices[i] % 16`` of the same half. Indices are below 128."""


@instruction
def lane(vector: Any, index: Any) -> Any:
    """Return one lane of a vector."""
    return types.int64, lambda b, vector, index: b.zext(b.extract_element(vector, index), I64)


@instruction
def byte_lanes() -> Any:
    """Return the vector of bytes 0, 1, 2, ..."""
    return BYTES, lambda b: BYTES.llvm(list(range(BYTES.llvm.count)))


def _shuffle(b: Any, vector: Any, order: Sequence[int]) -> Any:
    return b.shuffle_vector(vector, vector, ir.VectorType(I32, len(order))(list(order)))


def rearrangement(*order: int) -> Callable[..., Any]:
    """Return the operation that puts a vector's lanes in this order."""
    return instruction(lambda vector: (vector, lambda b, vector: _shuffle(b, vector, order)))


@instruction
def recast(vector: Any, dtype: Any) -> Any:
    """Return the same bits in lanes of another NumPy type, the low parts of a wide lane first."""
    result = Vector(dtype.instance_type)
    return result, lambda b, vector, _: b.bitcast(vector, result.llvm)


@instruction
def high_product(vector: Any, factor: Any) -> Any:
    """Return the upper halves of the 16-bit products whose lower halves ``*`` gives."""

    def emit(b: Any, vector: Any, factor: Any) -> Any:
        factors, wide = spread(b, factor, vector.type), ir.VectorType(I32, vector.type.count)
        if _has_avx2():
            return _avx2(b, "pmulhu.w", vector, factors)
        product = b.mul(b.zext(vector, wide), b.zext(factors, wide))
        return b.trunc(b.lshr(product, spread(b, I64(16), wide)), vector.type)

    return vector, emit


@instruction
def choose(comparison: Any, held: Any, otherwise: Any) -> Any:
    """Return the lanes of ``held`` where a comparison held, and elsewhere of ``otherwise``."""

    def emit(b: Any, comparison: Any, held: Any, otherwise: Any) -> Any:
        return b.select(b.icmp_signed("<", comparison, comparison.type(None)), held, otherwise)

    return held, emit


def _fourfold(combine: Callable[..., Any]) -> Callable[..., Any]:
    """Return the operation that reduces each of four vectors of 64-bit lanes to one lane."""

    def emit(b: Any, *vectors: Any) -> Any:
        def fold(x: Any, y: Any, *orders: list[int]) -> Any:
            return combine(b, *(b.shuffle_vector(x, y, ir.VectorType(I32, 4)(o)) for o in orders))

        pairs = (fold(*vectors[i : i + 2], [0, 4, 2, 6], [1, 5, 3, 7]) for i in (0, 2))
        return fold(*pairs, [0, 1, 4, 5], [2, 3, 6, 7])

    return instruction(lambda first, *others: (first, emit))


def _least_halves(b: Any, x: Any, y: Any) -> Any:
    halves = ir.VectorType(I32, 8)
    return b.bitcast(call_llvm(b, "umin", halves, *(b.bitcast(v, halves) for v in (x, y))), x.type)


four_sums = _fourfold(ir.IRBuilder.add)
"""Return the vector of the sums of four vectors."""
eight_minima = _fourfold(_least_halves)
"""Return for each of four vectors the least of its low halves, and that of its high halves."""


@instruction
def broadcast(start: Any, value: Any) -> Any:
    """Return a vector of the type that ``start`` points to, with this value in every lane."""
    vector = Vector(start.dtype)
    return vector, lambda b, start, value: spread(b, value, vector.llvm)


@instruction
def lane_bits(comparison: Any) -> Any:
    """Return an integer whose bit i says whether a comparison held in lane i."""

    def emit(b: Any, comparison: Any) -> Any:
        held = b.icmp_signed("<", comparison, comparison.type(None))
        return b.zext(b.bitcast(held, ir.IntType(comparison.type.count)), I64)

    return types.int64, emit


def _extreme(comparison: str) -> Callable[..., Any]:
    def emit(b: Any, x: Any, other: Any) -> Any:
        y, compare = spread(b, other, x.type), b.fcmp_ordered if is_real(x) else b.icmp_unsigned
        return b.select(compare(comparison, x, y), x, y)

    return instruction(lambda vector, other: (vector, emit))


maximum = _extreme(">")
minimum = _extreme("<")


@instruction
def real_sum(vector: Any) -> Any:
    """Return the sum of four real lanes, added in an order that is the same on every CPU."""

    def emit(b: Any, vector: Any) -> Any:
        pairs = b.fadd(_shuffle(b, vector, [0, 1]), _shuffle(b, vector, [2, 3]))
        return b.fadd(*(b.extract_element(pairs, I32(i)) for i in (0, 1)))

    return types.float64, emit


def _reduction(name: str) -> Callable[..., Any]:
    def emit(b: Any, vector: Any) -> Any:
        if name == "add" and vector.type == BYTES.llvm:  # a byte could not hold their sum
            vector = b.zext(vector, WIDE_BYTES)
        return b.zext(call_llvm(b, f"vector.reduce.{name}", vector.type.element, vector), I64)

    return instruction(lambda vector: (types.int64, emit))


lane_sum = _reduction("add")
lane_max = _reduction("umax")
lane_min = _reduction("umin")

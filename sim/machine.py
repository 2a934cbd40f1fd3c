"""Pointers, bit operations and SIMD vectors for numba.

Everything compiles on any processor, to its own best instructions, and gives the same numbers on
all of them. Vectors hold unsigned integers and support
``+ - * & | ^ << >>`` and ``< ==``, with a vector or a scalar on the right. A comparison gives all
ones in the lanes where it holds.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

Pointer = Any
"""To the elements of an array, in compiled code. Indexing it checks nothing."""

signed: Callable[[Any], int] = np.int64  # type: ignore[assignment]
"""Convert to a 64-bit integer, which is what ``int`` means in compiled code."""

VECTOR_BITS = 256
STACK_REALS = 256
_I32, _I64, _I128 = ir.IntType(32), ir.IntType(64), ir.IntType(128)


class Vector(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        self.llvm = ir.VectorType(ir.IntType(dtype.bitwidth), VECTOR_BITS // dtype.bitwidth)
        super().__init__(f"Vector({dtype})")


class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, vector.llvm)


register_model(Vector)(_VectorModel)
_BYTES = Vector(types.uint8)
_WIDE_BYTES = ir.VectorType(_I32, _BYTES.llvm.count)


def _instruction(typer: Callable[..., tuple[Any, Callable[..., Any]]]) -> Callable[..., Any]:
    """Define an intrinsic by a function from argument types to (result type, LLVM emitter)."""

    def define(_: Any, *arguments: Any) -> Any:
        result, emit = typer(*arguments)

        def lower(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
            value = emit(builder, *cgutils.unpack_tuple(builder, packed[0]))
            return context.get_dummy_value() if result is types.void else value

        return result(types.StarArgTuple.from_types(arguments)), lower

    define.__name__ = typer.__name__
    return intrinsic(define)  # type: ignore[no-any-return]


def _resize(builder: Any, value: Any, llvm: Any) -> Any:
    return (builder.trunc if value.type.width > llvm.width else builder.zext)(value, llvm)


def _spread(builder: Any, value: Any, llvm: Any) -> Any:
    if isinstance(value.type, ir.VectorType):
        return value
    first = builder.insert_element(llvm(None), _resize(builder, value, llvm.element), _I32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_I32, llvm.count)(None))


def _call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    kind = values[0].type
    suffix = f"v{kind.count}{kind.element}" if isinstance(kind, ir.VectorType) else str(kind)
    signature = ir.FunctionType(result, [value.type for value in values])
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.{suffix}")
    return builder.call(function, values)


def _define_operator(symbol: Any, emit: Callable[..., Any]) -> None:
    def typer(left: Any, right: Any) -> Any:
        fits = isinstance(left, Vector) and (right == left or isinstance(right, types.Integer))
        return left if fits else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, values[0], _spread(builder, values[1], values[0].type))

    type_callable(symbol)(lambda context: typer)
    lower_builtin(symbol, Vector, types.Any)(lower)


for _symbol, _emit in {
    operator.add: ir.IRBuilder.add,
    operator.sub: ir.IRBuilder.sub,
    operator.mul: ir.IRBuilder.mul,
    operator.and_: ir.IRBuilder.and_,
    operator.or_: ir.IRBuilder.or_,
    operator.xor: ir.IRBuilder.xor,
    operator.lshift: ir.IRBuilder.shl,
    operator.rshift: ir.IRBuilder.lshr,
    operator.eq: lambda b, x, y: b.sext(b.icmp_unsigned("==", x, y), x.type),
    operator.lt: lambda b, x, y: b.sext(b.icmp_unsigned("<", x, y), x.type),
}.items():
    _define_operator(_symbol, _emit)


@_instruction
def pointer(array: Any) -> Any:
    """The first element of a contiguous array."""
    data_field = 4  # of numba's array structure
    return types.CPointer(array.dtype), lambda b, array: b.extract_value(array, data_field)


@_instruction
def stack_reals() -> Any:
    """Room for `STACK_REALS` numbers, until the calling function returns."""
    real = ir.DoubleType()
    return types.CPointer(types.float64), lambda b: cgutils.alloca_once(b, real, STACK_REALS)


@_instruction
def offset(start: Any, count: Any) -> Any:
    """The pointer ``count`` elements further on."""
    return start, lambda b, start, count: b.gep(start, [_resize(b, count, _I64)])


@_instruction
def halves(words: Any) -> Any:
    """A pointer to 64-bit words as one to twice as many 32-bit numbers."""
    return types.CPointer(types.uint32), lambda b, words: b.bitcast(words, _I32.as_pointer())


@_instruction
def as_bytes(words: Any) -> Any:
    return types.CPointer(types.uint8), lambda b, words: b.bitcast(
        words, _BYTES.llvm.element.as_pointer()
    )


@_instruction
def scale(word: Any, n: Any) -> Any:
    """floor(word · n / 2^64). What is left, ``word * n`` modulo 2^64, can be scaled again."""

    def emit(b: Any, word: Any, n: Any) -> Any:
        return b.trunc(b.lshr(b.mul(b.zext(word, _I128), b.zext(n, _I128)), _I128(64)), _I64)

    return types.int64, emit


@_instruction
def popcount(value: Any) -> Any:
    """The number of ones in a 64-bit word, or in each lane of a vector."""
    result = value if isinstance(value, Vector) else types.int64
    return result, lambda b, value: _call(b, "ctpop", value.type, value)


@_instruction
def load(start: Any, index: Any) -> Any:
    """The vector that begins at ``start[index]``."""
    vector = Vector(start.dtype)

    def emit(b: Any, start: Any, index: Any) -> Any:
        return b.load(b.bitcast(b.gep(start, [index]), vector.llvm.as_pointer()), align=1)

    return vector, emit


@_instruction
def store(start: Any, index: Any, vector: Any) -> Any:
    def emit(b: Any, start: Any, index: Any, vector: Any) -> None:
        b.store(vector, b.bitcast(b.gep(start, [index]), vector.type.as_pointer()), align=1)

    return types.void, emit


@_instruction
def lanes(start: Any) -> Any:
    """The vector 0, 1, 2, ... of the type that ``start`` points to."""
    vector = Vector(start.dtype)
    return vector, lambda b, start: vector.llvm(list(range(vector.llvm.count)))


def _gather(table: Any, place: Callable[[Any, Any, Any], Any]) -> Any:
    vector = Vector(table.dtype)

    def emit(b: Any, table: Any, keys: Any, number: Any) -> Any:
        result = vector.llvm(None)
        for lane in map(_I32, range(vector.llvm.count)):
            index = place(b, b.zext(b.load(b.gep(keys, [lane])), _I64), number)
            result = b.insert_element(result, b.load(b.gep(table, [index])), lane)
        return result

    return vector, emit


@_instruction
def gather_masked(table: Any, keys: Any, mask: Any) -> Any:
    """The vector of ``table[keys[lane] & mask]``. ``keys`` points to 32-bit numbers."""
    return _gather(table, ir.IRBuilder.and_)


@_instruction
def gather_scaled(table: Any, keys: Any, size: Any) -> Any:
    """The vector of ``table[keys[lane] * size >> 32]``. ``keys`` points to 32-bit numbers."""
    return _gather(table, lambda b, key, size: b.lshr(b.mul(key, size), _I64(32)))


def _has_avx2() -> bool:
    """LLVM does not find a few of its instructions for their portable forms."""
    return "+avx2" in cpu_target.target_context.codegen().magic_tuple()[2]


def _avx2(b: Any, name: str, x: Any, y: Any) -> Any:
    signature = ir.FunctionType(x.type, [x.type] * 2)
    instruction = cgutils.get_or_insert_function(b.module, signature, f"llvm.x86.avx2.{name}")
    return b.call(instruction, [x, y])


def _pick(b: Any, vector: Any, indices: Any, group: int) -> Any:
    """Each lane takes the one that its index names, within its own group of lanes."""
    result = vector
    for first in range(0, vector.type.count, group):
        choices = _shuffle(b, vector, range(first, first + group))
        for place in map(_I32, range(first, first + group)):
            index = b.and_(b.extract_element(indices, place), indices.type.element(group - 1))
            result = b.insert_element(result, b.extract_element(choices, index), place)
    return result


@_instruction
def permute(vector: Any, indices: Any) -> Any:
    """Lane i of the result is lane ``indices[i] % 8`` of ``vector``. For 32-bit lanes."""

    def emit(b: Any, vector: Any, indices: Any) -> Any:
        return _avx2(b, "permd", vector, indices) if _has_avx2() else _pick(b, vector, indices, 8)

    return vector, emit


@_instruction
def permute_halves(vector: Any, indices: Any) -> Any:
    """Byte i of the result is byte ``indices[i] % 16`` of the same half. Indices are below 128."""

    def emit(b: Any, vector: Any, indices: Any) -> Any:
        return (
            _avx2(b, "pshuf.b", vector, indices) if _has_avx2() else _pick(b, vector, indices, 16)
        )

    return vector, emit


@_instruction
def lane(vector: Any, index: Any) -> Any:
    return types.int64, lambda b, vector, index: b.zext(b.extract_element(vector, index), _I64)


@_instruction
def byte_lanes() -> Any:
    """The vector of bytes 0, 1, 2, ..."""
    return _BYTES, lambda b: _BYTES.llvm(list(range(_BYTES.llvm.count)))


@_instruction
def load_widened(start: Any, index: Any) -> Any:
    """The eight bytes from ``start[index]`` on, as a vector of 32-bit numbers."""
    vector, eight = Vector(types.uint32), ir.VectorType(_BYTES.llvm.element, 8)

    def emit(b: Any, start: Any, index: Any) -> Any:
        narrow = b.load(b.bitcast(b.gep(start, [index]), eight.as_pointer()), align=1)
        return b.zext(narrow, vector.llvm)

    return vector, emit


@_instruction
def load_bytes(numbers: Any, shift: Any) -> Any:
    """The vector of the bytes ``numbers[lane] >> shift``, from 32-bit numbers."""

    def emit(b: Any, numbers: Any, shift: Any) -> Any:
        wide = b.load(b.bitcast(numbers, _WIDE_BYTES.as_pointer()), align=1)
        return b.trunc(b.lshr(wide, _spread(b, shift, _WIDE_BYTES)), _BYTES.llvm)

    return _BYTES, emit


@_instruction
def store_bytes(numbers: Any, high: Any, shift: Any, low: Any) -> Any:
    """Set the 32-bit ``numbers[lane]`` to ``high[lane] << shift | low[lane]``."""

    def emit(b: Any, numbers: Any, high: Any, shift: Any, low: Any) -> None:
        above = b.shl(b.zext(high, _WIDE_BYTES), _spread(b, shift, _WIDE_BYTES))
        wide = b.or_(above, b.zext(low, _WIDE_BYTES))
        b.store(wide, b.bitcast(numbers, _WIDE_BYTES.as_pointer()), align=1)

    return types.void, emit


@_instruction
def rarely(condition: Any) -> Any:
    """The condition, with a hint to keep registers for the other case."""
    return condition, lambda b, held: _call(b, "expect", held.type, held, held.type(0))


def _shuffle(b: Any, vector: Any, order: Sequence[int]) -> Any:
    return b.shuffle_vector(vector, vector, ir.VectorType(_I32, len(order))(list(order)))


def rearrangement(*order: int) -> Callable[..., Any]:
    """The operation that puts a vector's lanes in this order."""
    return _instruction(lambda vector: (vector, lambda b, vector: _shuffle(b, vector, order)))


@_instruction
def recast(vector: Any, dtype: Any) -> Any:
    """The same bits in lanes of another NumPy type, the low parts of a wide lane first."""
    result = Vector(dtype.instance_type)
    return result, lambda b, vector, _: b.bitcast(vector, result.llvm)


@_instruction
def high_product(vector: Any, factor: Any) -> Any:
    """The upper halves of the products whose lower halves ``*`` gives. For 16-bit lanes."""

    def emit(b: Any, vector: Any, factor: Any) -> Any:
        factors, wide = _spread(b, factor, vector.type), ir.VectorType(_I32, vector.type.count)
        if _has_avx2():
            return _avx2(b, "pmulhu.w", vector, factors)
        product = b.mul(b.zext(vector, wide), b.zext(factors, wide))
        return b.trunc(b.lshr(product, _spread(b, _I64(16), wide)), vector.type)

    return vector, emit


@_instruction
def choose(comparison: Any, held: Any, otherwise: Any) -> Any:
    def emit(b: Any, comparison: Any, held: Any, otherwise: Any) -> Any:
        return b.select(b.icmp_signed("<", comparison, comparison.type(None)), held, otherwise)

    return held, emit


@_instruction
def four_sums(first: Any, *others: Any) -> Any:
    """The vector of the sums of four vectors of 64-bit lanes."""

    def emit(b: Any, *vectors: Any) -> Any:
        def fold(x: Any, y: Any, *orders: list[int]) -> Any:
            return b.add(*(b.shuffle_vector(x, y, ir.VectorType(_I32, 4)(o)) for o in orders))

        pairs = (fold(*vectors[i : i + 2], [0, 4, 2, 6], [1, 5, 3, 7]) for i in (0, 2))
        return fold(*pairs, [0, 1, 4, 5], [2, 3, 6, 7])

    return first, emit


@_instruction
def broadcast(start: Any, value: Any) -> Any:
    """A vector of the type that ``start`` points to, with this value in every lane."""
    vector = Vector(start.dtype)
    return vector, lambda b, start, value: _spread(b, value, vector.llvm)


@_instruction
def as_written() -> Any:
    """Keep LLVM from unrolling the loops in the calling function, which slows short ones."""
    return types.void, lambda b: b.function.attributes.add("optsize")


@_instruction
def never_inline() -> Any:
    """Keep the calling function out of its callers."""

    def emit(b: Any) -> None:
        b.function.attributes.discard("alwaysinline")
        b.function.attributes.add("noinline")

    return types.void, emit


@_instruction
def lane_bits(comparison: Any) -> Any:
    """An integer whose bit i says whether a comparison held in lane i."""

    def emit(b: Any, comparison: Any) -> Any:
        held = b.icmp_signed("<", comparison, comparison.type(None))
        return b.zext(b.bitcast(held, ir.IntType(comparison.type.count)), _I64)

    return types.int64, emit


@_instruction
def maximum(vector: Any, other: Any) -> Any:
    return vector, lambda b, x, y: _call(b, "umax", x.type, x, y)


def _reduction(name: str) -> Callable[..., Any]:
    def emit(b: Any, vector: Any) -> Any:
        if name == "add" and vector.type == _BYTES.llvm:  # a byte could not hold their sum
            vector = b.zext(vector, _WIDE_BYTES)
        return b.zext(_call(b, f"vector.reduce.{name}", vector.type.element, vector), _I64)

    return _instruction(lambda vector: (types.int64, emit))


lane_sum = _reduction("add")
lane_max = _reduction("umax")

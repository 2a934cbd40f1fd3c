"""A user's landscape: compiled by itself, and called by the kernel through its address."""

import ctypes
import dis
import linecache
import math
import os
import re
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numpy.typing import NDArray

from ...jit import inline, subroutine
from ...simd.defining import instruction
from ...simd.hints import never_inline, no_unroll, rarely
from ...simd.memory import Pointer, aligned, as_bytes, halves, load, offset, store
from ...simd.vectors import (
    broadcast,
    byte_lanes,
    lane_sum,
    lanes,
    minimum,
    permute_halves,
    recast,
    signed,
)
from .. import genome
from ..errors import SettingError
from ..genome import VECTOR_WORDS, GenomeLayout
from ..setting import Setting
from .user_checks import LandscapeCheck, score_error

_MEMO_WORDS = 2**15  # so that the memo stays in a core's own cache
_UNPACKED_WORDS = 2**8
_PAUSE = 8  # groups of strings for which the memo is skipped after it has mostly missed
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_BITS = types.Array(types.int8, 1, "C", readonly=True)
_LIBRARIES = (__file__, os.path.dirname(numba.__file__) + os.sep)
_check_of = cache(LandscapeCheck)


class UserFunction(NamedTuple):
    """What the kernel needs to call a user's function, in arrays or in pointers."""

    address: int
    N: int
    K: int
    top: int
    memo_shift: int
    memo_genomes: Any
    """Genomes that have been scored, each in the row that its hash gives."""
    memo_scores: Any
    """The score in each row, or -1 while it is empty."""
    together: int
    """How many strings are unpacked before any is read, so that no load waits for a store."""
    # For each string that the memo lacks: its bits as bytes, its place in the list, its memo row.
    bits: Any
    unknown: Any
    rows: Any
    failed: Any
    """Where in ``bits`` the first string begins that had no valid score, or -1."""


@instruction
def _read_only(array: Any) -> Any:
    return _BITS, lambda b, array: array


@cache
def _compile(name: str, function: Callable[..., Any]) -> Any:
    """Return a C function that gives the score as a real number, and NaN for an exception."""
    score = numba.njit(getattr(function, "py_func", function), boundscheck=True)

    def call(start: Any, N: int, K: int) -> float:
        bits = _read_only(numba.carray(start, N * K))
        try:
            return np.float64(score(bits, N, K))
        except Exception:
            return math.nan

    try:
        return numba.cfunc(types.float64(types.CPointer(types.int8), types.int64, types.int64))(
            call
        )
    except Exception as error:  # numba's errors share no class
        problem = _wrong_result(score) or _explanation(error, score.py_func)
        raise SettingError(f"numba cannot compile the landscape {name}. {problem}") from None


def _wrong_result(score: Any) -> str:
    """Return a message if a function compiles by itself, since then its result is no number."""
    if not score.nopython_signatures:
        return ""
    code = score.py_func.__code__
    returns = [step for step in dis.get_instructions(code) if step.opname.startswith("RETURN")]
    line = returns[-1].positions.lineno if returns and returns[-1].positions else None
    return (
        f"{_place(code.co_filename, line or code.co_firstlineno)}, it returns "
        f"{score.nopython_signatures[0].return_type}. Return one number, as in return bits.sum()."
    )


def _explanation(error: Exception, function: Any) -> str:
    """Return the user's line and the cause from one of numba's long messages, and a way out."""
    text, code = str(error), function.__code__
    named = re.findall(r'File "(.+)", line (\d+)', text) + re.findall(r"from (.+) \((\d+)\)", text)
    own = [place for place in named if not os.path.abspath(place[0]).startswith(_LIBRARIES)]
    file, line = own[0] if own else (code.co_filename, code.co_firstlineno)
    lines = [line.strip() for line in text.splitlines()]
    causes = [line for line in lines if line and not line.startswith(("Failed in", "During:"))]
    cause = " ".join(causes[: 1 + causes[0].endswith(":")]) if causes else repr(error)
    advice = "Write that step as a loop over numbers and arrays, and do not change bits."
    if re.search(r"'@'|np\.v?dot|linalg", text):
        advice = "Its matrix products need floats: for bits @ W, write (bits * W).sum()."
    return f"{_place(file, int(line))}, numba says: {cause.rstrip('.')}. {advice}"


def _place(file: str, line: int) -> str:
    statement = linecache.getline(file, line).strip()
    return f"In {os.path.basename(file)}, line {line}" + (f", `{statement}`" if statement else "")


def user_function(setting: Setting, words: int) -> UserFunction:
    """Return the setting's function for genomes of this size, or a blank if it has none."""
    name, function = setting.landscape.name, setting.landscape.function
    row_bits = max(_MEMO_WORDS // max(words, 2), 2).bit_length() - 1 if function else 0
    together = max(1, min(32, _UNPACKED_WORDS // words))
    return UserFunction(
        _compile(name, function).address if function else 0,
        int(setting.N),
        int(setting.K),
        int(setting.top),
        64 - row_bits,
        aligned(words << row_bits),
        np.full(1 << row_bits, -1, np.int32),
        together,
        aligned(8 * words * together).view(np.int8),
        np.empty(together, np.int64),
        np.empty(together, np.int64),
        np.full(1, -1, np.int64),
    )


def scorer_of(setting: Setting) -> Callable[[NDArray[np.int8]], int]:
    """Return the compiled function for Python to call on L bits. It raises `ScoreError`."""
    compiled = _compile(setting.landscape.name, setting.landscape.function).ctypes

    def score(bits: NDArray[np.int8]) -> int:
        value = compiled(ctypes.pointer(ctypes.c_int8.from_buffer(bits.data)), setting.N, setting.K)
        if 0 <= value <= setting.top and not value % 1:
            return int(value)
        problem = f"gave the score {value:.15g}"
        if math.isnan(value) and (error := _exception(setting, bits)):
            problem = f"raised {error!r}"
        raise score_error(setting, bits, problem)

    return score


def _exception(setting: Setting, bits: NDArray[np.int8]) -> Exception | None:
    """Return what the function raises for these bits if Python runs it."""
    function: Any = setting.landscape.function
    try:
        with np.errstate(all="ignore", divide="raise"):
            getattr(function, "py_func", function)(bits.astype(int), setting.N, setting.K)
    except Exception as error:
        return error
    return None


def try_function(setting: Setting) -> None:
    """Raise `SettingError` unless the function compiles, and passes its `LandscapeCheck`."""
    _check_of(setting.landscape.function).run(setting, scorer_of(setting))


def raise_failure(setting: Setting, user: UserFunction) -> None:
    """Raise `ScoreError` if the kernel met a string that the function could not score."""
    if user.failed[0] >= 0:
        bits = user.bits[user.failed[0] :][: setting.L]
        scorer_of(setting)(bits)
        raise score_error(setting, bits, "gave a score out of range once, and then another")


@instruction
def _call(address: Any, bits: Any, N: Any, K: Any) -> Any:
    def emit(b: Any, address: Any, *arguments: Any) -> Any:
        signature = ir.FunctionType(ir.DoubleType(), [value.type for value in arguments])
        return b.call(b.inttoptr(address, signature.as_pointer()), arguments)

    return types.float64, emit


@inline
def _checked_call(user: UserFunction, start: int) -> int:
    """Return the score of the bits from ``start`` on, or 0 once any score has been invalid."""
    if user.failed[0] < 0:
        value = _call(user.address, offset(user.bits, start), user.N, user.K)
        if not rarely(not (0 <= value <= user.top and value == int(value))):
            return int(value)
        user.failed[0] = start
    return 0


@inline
def _unpack(packed: Pointer, L: int, bits: Pointer) -> None:
    """Write a byte for each bit, 32 at a time."""
    no_unroll()
    parts, place = halves(packed), byte_lanes()
    own_bit = (place & 0 | 1) << (place & 7)
    for i in range(0, L, 32):
        octets = permute_halves(recast(broadcast(parts, parts[i >> 5]), np.uint8), place >> 3)
        store(as_bytes(bits), i, minimum(octets & own_bit, 1))


@inline
def _hash(layout: GenomeLayout, packed: Pointer) -> np.uint64:
    """Return a word whose high bits depend on the whole genome."""
    no_unroll()
    if layout.words == 1:
        return packed[0] * _GOLDEN  # type: ignore[no-any-return]
    mixed = broadcast(packed, 0)
    for word in range(0, layout.words, VECTOR_WORDS):
        mixed = (mixed << 23 | mixed >> 41) + load(packed, word)
    return np.uint64(lane_sum(mixed * ((lanes(packed) * 0x2545F492 + 1) * _GOLDEN)))


@inline
def _recall(
    user: UserFunction,
    layout: GenomeLayout,
    genomes: Pointer,
    wanted: Pointer,
    count: int,
    scores: Pointer,
) -> int:
    """Write the scores that the memo has. List the other strings, and return their number."""
    no_unroll()
    missing = 0
    for i in range(count):
        packed = offset(genomes, wanted[i] * layout.words)
        row = signed(_hash(layout, packed) >> np.uint64(user.memo_shift))
        score, known = user.memo_scores[row], offset(user.memo_genomes, row * layout.words)
        scores[i], user.unknown[missing], user.rows[missing] = score, i, row
        missing += genome.differ(layout, packed, known) | (score < 0)
    return missing


@subroutine
def call_on_each(
    user: UserFunction,
    layout: GenomeLayout,
    genomes: Pointer,
    wanted: Pointer,
    count: int,
    scores: Pointer,
) -> None:
    """Score the ``wanted`` ones of some genomes.

    The same mutants recur, so scores are kept in a memo. It changes no result, and where it knows
    few strings it is passed over for a while.
    """
    no_unroll()
    never_inline()
    words, pause = layout.words, 0
    for first in range(0, count, user.together):
        some, own = offset(wanted, first), offset(scores, first)
        missing = size = min(user.together, count - first)
        if not pause:
            missing = _recall(user, layout, genomes, some, size, own)
        for j in range(missing if user.failed[0] < 0 else 0):
            packed = offset(genomes, some[j if pause else user.unknown[j]] * words)
            _unpack(packed, layout.N, offset(user.bits, 64 * words * j))
            if not pause:
                genome.copy(layout, packed, offset(user.memo_genomes, user.rows[j] * words))
        for j in range(missing):
            score = _checked_call(user, 64 * words * j)
            own[j if pause else user.unknown[j]] = score
            if not pause:
                user.memo_scores[user.rows[j]] = score
        pause = pause - 1 if pause else _PAUSE * (8 * missing > 7 * size)

"""Formulas in sweep files: arithmetic on named numbers, which can run no code.

simpleeval evaluates them, in decimal arithmetic of a fixed precision. So every step takes a
bounded time, `0.1 * 3 == 0.3` holds, and every machine gets the same digits.
"""

import ast
import decimal
import math
import operator
import re
import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cache, partial
from typing import Any

from simpleeval import SimpleEval

from ..errors import InputError
from .spelling import point_text, short_repr

MAX_LENGTH = 1000
"""The most characters in a formula."""
MAX_DEPTH = 100
"""The most operations of a formula that stand one inside another."""

_ARITHMETIC = decimal.Context(prec=40, Emin=-9999, Emax=9999)
_ROUNDING_ERROR = Decimal("1e-32")
_ERROR_OF_PARAMETERS = Decimal("5e-11")
"""The relative error of a few operations on fractions that were rounded to 12 digits."""
_MOST_TYPED_DIGITS = 8


def _add(a: Decimal, b: Decimal, error: Decimal) -> Decimal:
    """Return the sum, or 0 where only a rounding error is left, as of 1 / 3 * 3 - 1."""
    total = Decimal(a) + b
    return Decimal(0) if abs(total) < error * abs(a) else total


@cache
def _operations(
    error: Decimal, error_in_sums: Decimal
) -> tuple[dict[type[ast.AST], Any], dict[str, Any]]:
    """Return the operators and the functions. Those that jump allow for a relative ``error``."""

    def floor(a: Decimal) -> Decimal:
        nearest = Decimal(a).to_integral_value()
        return nearest - (_add(a, -nearest, error) < 0)

    def remainder(a: Decimal, b: Decimal) -> Decimal:
        return _add(a, -b * floor(Decimal(a) / b), error)

    def to_nearest(a: Decimal) -> Decimal:
        half = floor(a) + Decimal("0.5")
        return Decimal(a if _add(a, -half, error) else half).to_integral_value()

    def compare(relation: Callable[[Decimal, int], bool], a: Decimal, b: Decimal) -> bool:
        return relation(_add(a, -b, error), 0)

    operators: dict[type[ast.AST], Any] = {
        ast.Add: lambda a, b: _add(a, b, error_in_sums),
        ast.Sub: lambda a, b: _add(a, -b, error_in_sums),
        ast.Mult: _ARITHMETIC.multiply,
        ast.Div: _ARITHMETIC.divide,
        ast.FloorDiv: lambda a, b: floor(Decimal(a) / b),
        ast.Mod: remainder,
        ast.Pow: lambda a, b: _ARITHMETIC.power(a, b) if b else Decimal(1),
        ast.UAdd: _ARITHMETIC.plus,
        ast.USub: _ARITHMETIC.minus,
        ast.Not: operator.not_,
        ast.Eq: partial(compare, operator.eq),
        ast.NotEq: partial(compare, operator.ne),
        ast.Lt: partial(compare, operator.lt),
        ast.LtE: partial(compare, operator.le),
        ast.Gt: partial(compare, operator.gt),
        ast.GtE: partial(compare, operator.ge),
    }
    functions = {
        "exp": _ARITHMETIC.exp,
        "log": _ARITHMETIC.ln,
        "log2": lambda a: _ARITHMETIC.ln(a) / _ARITHMETIC.ln(2),
        "log10": _ARITHMETIC.log10,
        "sqrt": _ARITHMETIC.sqrt,
        "abs": abs,
        "min": min,
        "max": max,
        "floor": floor,
        "ceil": lambda a: -floor(-a),
        "round": to_nearest,
    }
    return operators, functions


_OPERATORS, _FUNCTIONS = _operations(_ROUNDING_ERROR, _ROUNDING_ERROR)
_ALSO_NAMES = ("floor", "ceil", "round")
"""The functions that are a parameter's name where they are not called."""
_TIMES = ("t", "time", "gen", "generation", "generations")
_STRUCTURES = (ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.IfExp, ast.And, ast.Or)
_GRAMMAR = (
    "A formula has numbers, names, + - * / // % **, comparisons, and, or, not, x if c else y, "
    f"and the functions {', '.join(_FUNCTIONS)}."
)
_MISTAKES = (
    (r"\^", "Write a power with **, as in 2 ** n."),
    (r"(?<![=!<>])=(?!=)", "Give only the value, and compare with ==."),
    (r"\blambda\b", "Python reserves the word lambda: choose another name."),
    (r"\b\d+(?![eE][-+]?\d)[A-Za-z(]|\)\s*\(", "Write every product with *, as in 2 * n."),
    (r"\bif\b(?!.*\belse\b)", "Every if needs an else."),
)


@dataclass(frozen=True)
class Formula:
    """A checked formula. Two are equal if they differ only in spaces and spare brackets.

    Examples
    --------
    >>> rate = Formula.parse("1/(M*L)", "q")
    >>> rate.text, rate.names, rate.value({"M": 50, "L": 20})
    ('1 / (M * L)', ('M', 'L'), 0.001)
    """

    text: str
    """The formula in one spelling."""
    what: str = field(compare=False)
    """The key that it is the value of, for messages."""
    names: tuple[str, ...] = field(compare=False)
    """The names that it needs values for, in the order of their first use. Letter case counts."""
    steps: int = field(compare=False)
    """A measure of its time: 1 for each name, number and operation, and 25 for a slow one."""
    _tree: ast.expr = field(compare=False, repr=False)

    @classmethod
    def parse(cls, given: str, what: str) -> "Formula":
        """Read the formula that a user gave for the key ``what``, or raise `InputError`."""
        try:
            _check_commas(given)
            tree = _syntax_tree(given)
            names = _names(tree, MAX_DEPTH)
            if len(text := ast.unparse(tree)) > MAX_LENGTH:
                raise InputError(f"with spaces it has more than {MAX_LENGTH:,} characters.")
        except InputError as error:
            raise InputError(f"{what} is {short_repr(given)}, but {error}") from None
        nodes = [node for node in ast.walk(tree) if isinstance(node, ast.expr)]
        for node in nodes:
            if isinstance(node, ast.Constant):
                node.value = _decimal(node.value)  # type: ignore[assignment]
        return cls(text, what, tuple(dict.fromkeys(names)), sum(map(_steps, nodes)), tree)

    def value(self, values: Mapping[str, Any]) -> float:
        """Return the finite number that the formula gives for these values of its `names`."""
        return self.values(values, "", range(1))[0]

    def values(self, fixed: Mapping[str, Any], name: str, each: range) -> list[float]:
        """Return the formula's `value` for each of some values of one name."""
        if missing := [n for n in self.names if n != name and n not in fixed]:
            raise InputError(f"{self.what} is {self.text!r}, but {missing[0]} has no value.")
        numbers = {n: _decimal(fixed[n]) for n in self.names if n != name}
        are_rounded = any(map(_is_rounded, numbers.values()))
        error = _ERROR_OF_PARAMETERS if are_rounded else _ROUNDING_ERROR
        # A table over a name keeps its sums, since the random streams follow from its values.
        operations = _operations(error, _ROUNDING_ERROR if name else error)
        evaluator, results = SimpleEval(*operations, numbers), []
        with decimal.localcontext(_ARITHMETIC):
            for number in each:
                numbers[name] = Decimal(number)
                try:
                    results.append(_float(evaluator.eval(self.text, self._tree)))
                except ArithmeticError as problem:
                    where = point_text({n: number if n == name else fixed[n] for n in self.names})
                    raise InputError(
                        f"{self.what} is {short_repr(self.text)}, which {_failure(problem)}"
                        + (f" at {where}." if where else ".")
                    ) from None
        return results


def about_time(what: str, name: str) -> str:
    """Return the message for a formula whose unknown name seems to mean the time, or else ""."""
    if name.lower() not in _TIMES:
        return ""
    return (
        f"{what} uses {name}, but a formula cannot follow the time: each name has one value for a "
        "whole run. Conditions that change in phases need a model of your own, whose state counts "
        "the generations. See epochal.CountModel."
    )


def _is_rounded(number: Decimal) -> bool:
    """Return whether a parameter is a fraction with more digits than people type."""
    return len(number.as_tuple().digits) > _MOST_TYPED_DIGITS and number != int(number)


def _check_commas(text: str) -> None:
    """Refuse a comma between digits where a point would make a formula too, as in min(0,5, x)."""
    for found in re.finditer(r"(?<![\w.])\d+(,)(?=(\d+))", text[:MAX_LENGTH]):
        is_formula, comma = False, found.start(1)
        with suppress(InputError):
            _names(_syntax_tree(f"{text[:comma]}.{text[comma + 1 :]}"), MAX_DEPTH)
            is_formula = True
        if is_formula:
            raise InputError(
                f"{found[0]}{found[2]} in it is two numbers. Write decimals with a point (0.01), "
                "and thousands plainly (1000). If two are meant, put a space between them."
            )


def _steps(node: ast.expr) -> int:
    match node:
        case ast.BinOp(op=ast.Pow()) | ast.Call(ast.Name("exp" | "log" | "log2" | "log10")):
            return 25
    return 1


def _decimal(number: Any) -> Decimal:
    """Return the number as it was typed: 0.1, and not the double nearest to it."""
    return Decimal(int(number) if isinstance(number, bool) else str(number))


def _float(exact: Decimal) -> float:
    if not Decimal(exact).is_finite():
        raise decimal.InvalidOperation
    if math.isinf(number := float(exact)):
        raise decimal.Overflow
    if exact and abs(number) < 1e-307:
        raise decimal.Underflow
    return number + 0.0


def _failure(error: ArithmeticError) -> str:
    if isinstance(error, decimal.Overflow):
        return "is too large for a number"
    if isinstance(error, decimal.Underflow):
        return "is too close to 0 for a number"
    return "divides by 0" if isinstance(error, ZeroDivisionError) else "has no finite value"


def _syntax_tree(text: str) -> ast.expr:
    if len(text) > MAX_LENGTH:
        raise InputError(f"a formula has at most {MAX_LENGTH:,} characters, not {len(text):,}.")
    if strange := re.search(r"[^\s -~]|[#\\]", text):
        raise InputError(f"it has the character {strange[0]!r}. {_GRAMMAR}")
    if re.search(r"\d%\s*([-+*/)]|$)|% *[-+] ", text):  # Python would take a remainder
        raise InputError("a formula has no percentages. Write 5% as 0.05.")
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(" ".join(text.split()), mode="eval").body
    except (SyntaxError, RecursionError, MemoryError):
        fix = next((fix for pattern, fix in _MISTAKES if re.search(pattern, text)), _GRAMMAR)
        raise InputError(f"that cannot be read as a formula. {fix}") from None


def _names(node: ast.AST, depth: int) -> list[str]:
    """Return the names in a syntax tree, and refuse all that is no part of a formula."""
    if depth < 0:
        raise InputError(f"its operations are nested more than {MAX_DEPTH} deep.")
    parts = list(ast.iter_child_nodes(node))
    match node:
        case ast.Name(name) if name in _FUNCTIONS and name not in _ALSO_NAMES:
            raise InputError(f"{name} is a function: write {name}(...).")
        case ast.Name(name) if not name.startswith("_"):
            return [name]
        case ast.Constant(int() | float() as number) if abs(number) < 1e308:
            return []
        case ast.Call(ast.Name(name), arguments, []) if name in _FUNCTIONS:
            several = name in ("min", "max")
            if not arguments or several != (len(arguments) > 1):
                raise InputError(f"{name} takes {'two or more numbers' if several else 'one'}.")
            parts = list(arguments)
        case ast.BitXor():
            raise InputError(f"^ is no power. {_MISTAKES[0][1]}")
        case _ if not isinstance(node, (*_STRUCTURES, *_OPERATORS)):
            part = short_repr(ast.unparse(node)) if isinstance(node, ast.expr) else "an operator"
            raise InputError(f"{part} in it is not allowed. {_GRAMMAR}")
    if isinstance(node, ast.IfExp):
        parts = [node.body, node.test, node.orelse]
    return [name for part in parts for name in _names(part, depth - 1)]

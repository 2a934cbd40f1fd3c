"""Numbers as text for tables and sentences, to three significant digits."""

import math
from typing import SupportsFloat, SupportsIndex

import numpy as np

MISSING = "–"
_SUPERSCRIPT = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def number(value: SupportsFloat | SupportsIndex | None, digits: int = 3) -> str:
    """Write a float to `digits` significant digits, and an integer (a count) in full.

    >>> [number(x) for x in (0.012345, 2.0, 12345.6, 4.8e8, 12345, float("nan"))]
    ['0.0123', '2', '12,300', '4.8×10⁸', '12,345', '–']
    """
    if isinstance(value, int | np.integer):
        return f"{int(value):,}".replace("-", "−")
    if value is None or math.isnan(value):
        return MISSING
    sign, size = "−" if float(value) < 0 else "", abs(float(value))
    if math.isinf(size):
        return sign + "∞"
    rounded = float(f"{size:.{digits - 1}e}")
    is_plain = size == 0 or 1e-4 <= rounded < 1e6
    return sign + (f"{rounded:,.15g}" if is_plain else scientific(size, digits))


def scientific(value: float, digits: int = 3) -> str:
    """Write a positive, finite number with a power of ten, however small the power.

    >>> scientific(250.0)
    '2.5×10²'
    """
    mantissa, _, power = f"{value:.{digits - 1}e}".partition("e")
    return _scientific(mantissa, int(power))


def from_log10(log10: SupportsFloat, digits: int = 3) -> str:
    """Write the number with this decimal logarithm, even if a float could not hold it.

    >>> from_log10(2), from_log10(1234.5)
    ('100', '3.16×10¹²³⁴')
    """
    log10 = float(log10)
    if not math.isfinite(log10) or abs(log10) < 300:
        return number(10.0**log10, digits)
    if abs(log10) >= 1e6:
        return f"10^({number(log10, digits)})"
    mantissa, _, carry = f"{10 ** (log10 % 1):.{digits - 1}e}".partition("e")
    return _scientific(mantissa, math.floor(log10) + int(carry))


def interval(value: SupportsFloat, low: SupportsFloat, high: SupportsFloat, digits: int = 3) -> str:
    """Write an estimate with its interval, adding digits where the ends would look the same.

    Without a finite estimate, an interval that is open at one end is written as a bound.

    >>> interval(12.34, 10.0, 15.5), interval(5.0012, 5.0008, 5.0016)
    ('12.3 (10 to 15.5)', '5.001 (5.001 to 5.002)')
    >>> interval(float("nan"), 250.0, float("inf"))
    '> 250'
    """
    value, low, high = float(value), float(low), float(high)
    if not math.isfinite(value) and math.isfinite(low) != math.isfinite(high):
        return f"> {number(low, digits)}" if math.isfinite(low) else f"< {number(high, digits)}"
    if math.isnan(low) and math.isnan(high):
        return number(value, digits)
    telling = (d for d in range(digits, digits + 4) if number(low, d) != number(high, d))
    digits = next(telling, digits)
    return f"{number(value, digits)} ({number(low, digits)} to {number(high, digits)})"


def _scientific(mantissa: str, power: int) -> str:
    return f"{float(mantissa):.15g}×10{str(power).translate(_SUPERSCRIPT)}"

"""Write tidy CSV, in which a float has the fewest digits that read back as the same float64."""

import csv
from pathlib import Path

import numpy as np
import pandas as pd

from .source import Extract, Written
from .table import TidyTable

_READ_AS_NO_TEXT = {"true", "false", "none", "null", "na", "n/a", "nan", "inf", "infinity"}


def write(extract: Extract, path: Path) -> Written:
    """Write an extract as a tidy table in CSV."""
    table = TidyTable(extract)
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        for number, frame in enumerate(table.frames()):
            if number == 0:
                writer.writerow(_cell(str(name)) for name in frame.columns)
            writer.writerows(zip(*(_cells(column) for _, column in frame.items()), strict=True))
    return table.written()


def _cells(column: pd.Series) -> list[str]:
    """Return a column as text. Most columns repeat a few values, so each is formatted once."""
    codes, distinct = pd.factorize(column)  # a missing value has the code -1
    cells: list[str] = np.array([*map(_cell, distinct.tolist()), ""], object)[codes].tolist()
    return cells


def _cell(value: object) -> str:
    """Write a value so that no program reads 01 as 1, None as a gap, or =A1 as a formula."""
    if not isinstance(value, str):
        return str(value)
    is_word = value[:1].isalpha() and value.lower() not in _READ_AS_NO_TEXT
    return value if is_word else f"'{value}"

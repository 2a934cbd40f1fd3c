"""Read and write TOML files that people type, and say what is wrong with one."""

import json
import re
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from os import PathLike
from typing import Any

from ...errors import InputError
from ..axes import PERCENTAGE
from ..paths import local_path
from ..spelling import read_number

_MAX_FILE_BYTES = 2**22
_THOUSANDS = "Write numbers without a thousands separator: 1000, or 1_000."
_QUOTES = 'Put text in quotes: "like this".'
_TEXT_OR_COMMENT = r"""#.*|"{3}[^"]*"{3}|'{3}[^']*'{3}|".*?"|'.*?'"""
_MISTAKES = (
    (r"[“”‘’]", 'Use straight quotes: "like this".'),
    (r"(?<![\d.])[1-9]\d{0,2}([,'\s]0\d\d|['\s]\d{3}|(\.\d{3}){2,})\b", _THOUSANDS),
    (r"=\s*[1-9]\d{0,2},\d{3}\b", f"{_THOUSANDS} Write a list as [1, 2]."),
    (r"^(```|~~~)", "Remove the lines that mark a block of code."),
    (r"[^\S\x00-\x7f]", "It has a no-break space, or another special one. Type the line again."),
    (r"[^\x00-\x7f]", "It has a character that is not plain ASCII. Type the line again."),
    (
        r"=\s*\d+,\d|\d,\d+ ?%",
        "Write decimals with a point (0.01), thousands plainly, and lists in [ ].",
    ),
    (r"[=\[,]\s*\.\d|\d\.(?!\d)", "Write a digit on both sides of a decimal point: 0.5."),
    (r"\b(True|False|TRUE|FALSE)\b", "Write true and false in lower case."),
    (r"\[.*[\[,]\s*0\d|\[\d+,0\d", "Write decimals with a point (0.01), not a comma."),
    (r"=\s*[^\[{]*,|;", "Write a list as [1, 2]."),
    (r"[=\[,]\s*(?!true|false|\w+\s*=)[A-Za-z~/]", _QUOTES),
    (r"=\s*[\d.(]+\s*[*/+]", 'Put a formula in quotes: "100 * N".'),
    (r"=\s*\d[\d.-]*(:|\s*(?![eE][-+]?\d)[A-Za-z])", _QUOTES),  # 48:00:00 and 32GB
    (r"^[^=]*:", "Write key = value."),
)


@contextmanager
def naming_file(path: str | PathLike[str]) -> Iterator[None]:
    """Name the file in any complaint about its content."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def read_toml(path: str | PathLike[str]) -> dict[str, Any]:
    """Read a TOML file. A complaint names the line, and the likely fix."""
    file = local_path(path)
    try:
        if file.stat().st_size > _MAX_FILE_BYTES:
            raise InputError(f"this file is above the limit of {_MAX_FILE_BYTES >> 20} MB.")
        text = file.read_text(encoding="utf-8-sig")
        table = tomllib.loads(_with_quoted_percentages(text), parse_float=read_number)
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"cannot read this file ({error.strerror}).") from None
    except UnicodeDecodeError:
        raise InputError("this file is not UTF-8 text. Save it again as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(_explain(text, str(error))) from None
    except RecursionError:
        raise InputError("its lists or tables are nested too deeply. Remove brackets.") from None
    except ValueError:
        raise InputError("it has a number with thousands of digits. Shorten it.") from None
    _check_lists(text)
    return table


def _with_quoted_percentages(text: str) -> str:
    """Put quotes around a value such as 5%, which TOML does not know, but not in 1,5%."""
    value = rf"(?<=[=\[,])(?!(?<=\d,)\d)[ \t]*{PERCENTAGE}(?=\s*([,\]}}#]|$))"
    return re.sub(
        rf"(?m){_TEXT_OR_COMMENT}|(?P<value>{value})",
        lambda found: f'"{found[0].strip()}"' if found["value"] else found[0],
        text,
    )


def _check_lists(text: str) -> None:
    """Refuse [500, 1,500], which TOML reads as three numbers."""
    code = re.sub(_TEXT_OR_COMMENT, "", text)
    for before, thousands, rest in re.findall(r"\b(\d{1,9})(?=, +(\d{1,3}),(\d{3})\b)", code):
        if int(before) > int(thousands):
            raise InputError(
                f"{thousands},{rest} in a list is two numbers. {_THOUSANDS} "
                "If two are meant, put a space between them."
            )


def _explain(text: str, message: str) -> str:
    place = re.search(r"at line (\d+)", message)
    line = (text.split("\n")[int(place[1]) - 1] if place else text.strip().split("\n")[-1]).strip()
    if "overwrite" in message or "twice" in message:
        fix = "It is given twice: keep one."
    else:
        code = line.split(" #")[0]
        fix = next((fix for pattern, fix in _MISTAKES if re.search(pattern, code[:200])), "")
    return f"cannot read {line[:80]!r}: {message}. {fix}".strip()


def as_toml(table: Mapping[str, Any]) -> str:
    """Write values, lists, flat tables and lists of those. JSON's spelling is also TOML's there."""
    lines, sections = [], []
    for name, value in table.items():
        if isinstance(value, Mapping):
            sections += ["", f"[{name}]", as_toml(value)]
        elif isinstance(value, list) and value and all(isinstance(v, Mapping) for v in value):
            sections += [line for inner in value for line in ("", f"[[{name}]]", as_toml(inner))]
        else:
            key = name if name.isidentifier() else json.dumps(name)
            lines.append(f"{key} = {json.dumps(value, ensure_ascii=False)}")
    return "\n".join(lines + sections)

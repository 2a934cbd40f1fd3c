"""Define the arguments that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ...errors import InputError
from ...pipeline.spelling import TypedText

Store = Annotated[str, Argument(help="A store: a folder, or an s3:// URL.", show_default=False)]
Threads = Annotated[
    int | None,
    Option(metavar="N", help="Use N threads. By default, one for each core that this job has."),
]
Workers = Annotated[
    int | None, Option(metavar="N", help="Run on N local processes, of one thread or --threads.")
]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Run on the Dask scheduler at this address.")
]
Cluster = Annotated[
    Path | None, Option(metavar="FILE", help="Start workers in the job queue that FILE describes.")
]


def _import(files: list[Path] | None) -> list[Path] | None:
    for file in files or ():
        from ..imports import import_file

        import_file(file)
    return files


Imports = Annotated[
    list[Path] | None,
    Option(
        "--import",
        metavar="FILE",
        callback=_import,
        help="First run this Python file, which registers landscapes or models. Repeatable.",
    ),
]


def assignments(texts: list[str] | None) -> dict[str, TypedText]:
    """Turn ``["M=50", "q=0.01"]`` into a dictionary."""
    pairs = [text.partition("=") for text in texts or ()]
    for name, equals, value in pairs:
        if not (name and equals and value):
            raise InputError(f"{name + equals + value!r} should read like M=500, without spaces.")
        if sum(other == name for other, _, _ in pairs) > 1:
            raise InputError(f"{name} is given twice. Keep one.")
    return {name: TypedText(value) for name, _, value in pairs}

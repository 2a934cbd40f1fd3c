"""Define the command line. Each command imports what it needs, so that help is instant."""

import _thread
import gc
import io
import os
import signal
import sys
import threading
from types import FrameType

import typer

from ...errors import EpochalError, InputError
from . import publishing, science, stores, sweeps

app = typer.Typer(
    help="Sweep genetic algorithms over a parameter grid, and compare their epochs with theory.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for _command in (
    sweeps.run,
    sweeps.list_,
    sweeps.init,
    stores.status,
    stores.verify,
    stores.report,
    stores.replay,
    publishing.export,
    publishing.regenerate,
    publishing.schedule,
    science.theory,
    science.paper,
):
    app.command(_command.__name__.rstrip("_"))(_command)


def _show_version(asked: bool) -> None:
    if asked:
        from ...pipeline.versions import code_version

        print(code_version())
        raise typer.Exit


@app.callback()
def _options(
    version: bool = typer.Option(
        False, "--version", callback=_show_version, is_eager=True, help="Show the version and exit."
    ),
) -> None:
    pass


class _Interrupted(BaseException):
    """Replaces KeyboardInterrupt, which the argument parser would give its own exit status."""


def _interrupt(number: int, frame: FrameType | None) -> None:
    signal.signal(number, signal.SIG_DFL)  # a second one ends the process at once
    raise _Interrupted


def _repeat_lost_interrupt(ignored: "sys.UnraisableHookArgs") -> None:
    """Python ignores an exception in a finaliser or a callback, so interrupt again after it."""
    if isinstance(ignored.exc_value, _Interrupted):
        signal.signal(signal.SIGINT, _interrupt)
        threading.Timer(0.01, _thread.interrupt_main).start()
    else:
        sys.__unraisablehook__(ignored)


def main() -> None:
    """Run the command line, and exit with 0 when done, 2 on bad input and 1 on anything else."""
    # The tasks fill the cores already. Worker processes inherit this.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(50_000)  # or a seventh of the start goes to searching the imported modules
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name need not fit the terminal's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _interrupt)
    sys.unraisablehook = _repeat_lost_interrupt
    try:
        app(prog_name="epochal")
    except _Interrupted:
        sys.exit("Interrupted. Finished work is kept: the same command continues it.")
    except (EpochalError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
    finally:
        gc.freeze()  # collecting numba's and xarray's objects at exit would take 0.4 s

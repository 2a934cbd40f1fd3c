"""Run the Python files in which users register their own landscapes and models."""

import sys
import traceback
from importlib.machinery import SourceFileLoader
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

import cloudpickle

from ..errors import InputError
from ..pipeline.paths import local_path


def import_file(given: Path) -> None:
    """Import a file so that what it defines is sent to workers with their tasks.

    As a script can, it may import the files beside it, and those are sent too.
    """
    path = local_path(given)
    if not path.is_file():
        raise InputError(f"--import names {given}, but there is no such file.")
    # Under its own name it could hide a library, as random.py would.
    name = f"imported_{path.stem.replace('.', '_')}"
    loader = SourceFileLoader(name, str(path))
    spec = spec_from_file_location(name, path, loader=loader)
    assert spec is not None
    known = set(sys.modules)
    sys.modules[name] = module = module_from_spec(spec)
    sys.path.append(str(path.parent))
    try:
        # Not from cached bytecode, which misses an edit within the same second.
        exec(loader.source_to_code(path.read_bytes(), str(path)), vars(module))
    except Exception as error:
        lines = [f.lineno for f in traceback.extract_tb(error.__traceback__) if f[0] == str(path)]
        kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
        raise InputError(
            f"{given}{f', line {lines[-1]}' if lines else ''}: {kind}{error}"
        ) from None
    for new in set(sys.modules) - known | {name}:
        file = getattr(sys.modules[new], "__file__", None)
        if file and Path(file).parent in (path.parent, path.parent / new):
            cloudpickle.register_pickle_by_value(sys.modules[new])

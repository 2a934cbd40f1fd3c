"""Let mkdocstrings find the source, which it reads only from a folder named like the package."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from mkdocs.plugins import event_priority

ROOT = Path(__file__).parents[1]
_folder = TemporaryDirectory()


@event_priority(100)  # before mkdocstrings reads its settings
def on_config(config):
    """Copy the source. The stub stands in for `__init__.py`, which loads its names lazily."""
    package = Path(_folder.name, "epochal")
    for name in ("pipeline", "sim", "theory", "workflows"):
        no_caches = shutil.ignore_patterns("__pycache__")
        shutil.copytree(ROOT / name, package / name, ignore=no_caches, dirs_exist_ok=True)
    for module in ROOT.glob("[a-z]*.py"):
        shutil.copy(module, package)
    shutil.copy(ROOT / "__init__.pyi", package / "__init__.py")
    config.plugins["mkdocstrings"].config.handlers["python"]["paths"] = [_folder.name]


def on_shutdown():
    """Delete the copy."""
    _folder.cleanup()

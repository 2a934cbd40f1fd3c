"""Find a model by its name."""

from importlib.metadata import entry_points

from . import compiling
from .model import Model
from .snapshot.models import note
from .spelling import match_name

DEFAULT_MODEL = "royal-road"
_registered: dict[str, type[Model]] = {}

compiling.listen()


def register_model(model: type[Model]) -> type[Model]:
    """Make a model known to this process. An installed package declares an entry point instead."""
    _registered[model.name] = model
    note(model, may_import=False)  # its own module is not complete yet
    return model


def model_class(name: object) -> type[Model]:
    """Return the registered or installed model of that name."""
    if not (isinstance(name, str) and name in _registered):
        installed = entry_points(group="epochal.models")
        name = match_name(name, sorted({*_registered, *installed.names}), "model")
        if name not in _registered:
            register_model(installed[name].load())
    note(_registered[name], may_import=True)  # again, for what its file defines below the class
    return _registered[name]

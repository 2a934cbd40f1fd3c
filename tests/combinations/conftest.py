import pytest

from epochal.pipeline import registry
from epochal.pipeline.block_ga import landscapes

from ..released import own_code


@pytest.fixture(autouse=True)
def with_own_code(monkeypatch):
    monkeypatch.setattr(registry, "_registered", {})
    monkeypatch.setattr(landscapes, "_registered", {})
    own_code.register()

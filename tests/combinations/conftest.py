import pytest

from ..released import own_code


@pytest.fixture(autouse=True)
def with_own_code():
    own_code.register()

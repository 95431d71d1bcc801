import pytest
from workshop import Workshop


@pytest.fixture
def w():
    return Workshop()

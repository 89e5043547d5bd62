import sys

import pytest
from hypothesis import HealthCheck, settings

from broompy import datasets
from tests.oracle import data

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture
def penguins():
    return datasets.penguins()


@pytest.fixture
def mtcars():
    return datasets.mtcars()


@pytest.fixture
def trial():
    return data.trial()


@pytest.fixture(autouse=True)
def close_figures():
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")

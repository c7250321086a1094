import pytest

from tests.training.made_up import Bench


@pytest.fixture
def bench(cli, tmp_path):
    return Bench(cli, tmp_path)

import json
import os
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from io import StringIO
from pathlib import Path

import pytest
from hypothesis import settings

os.environ["NUMBA_BOUNDSCHECK"] = "1"
os.environ.pop("CLICKRANK_STORE", None)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@dataclass
class Ended:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.out, self.err
        return json.loads(self.out)


def run_cli(*arguments):
    from clickrank.cli.main import run

    out, err = StringIO(), StringIO()
    with redirect_stdout(out), redirect_stderr(err), pytest.raises(SystemExit) as ended:
        run([str(argument) for argument in arguments])
    return Ended(ended.value.code or 0, out.getvalue(), err.getvalue())


@pytest.fixture(scope="session")
def cli():
    """Runs a `clickrank` command in this process."""
    return run_cli


@pytest.fixture(scope="session")
def shared_data():
    folder = os.environ.get("CLICKRANK_TEST_DATA")
    if not folder:
        pytest.skip("CLICKRANK_TEST_DATA does not name the folder of public test data")
    return Path(folder)


@pytest.fixture(scope="session")
def sim_log(cli, tmp_path_factory):
    path = tmp_path_factory.mktemp("simulated") / "clicks.csv"
    assert cli("simulate", path, "--rows", 20_000, "--seed", 1).code == 0
    return path


@pytest.fixture(scope="session")
def trained_store(cli, sim_log, tmp_path_factory):
    """A store with one searched model of `sim_log`. Tests must leave it as it is."""
    store = tmp_path_factory.mktemp("trained") / "store"
    ended = cli("train", sim_log, "--store", store)
    assert ended.code == 0, ended.err
    return store

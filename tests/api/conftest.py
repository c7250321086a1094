from contextlib import ExitStack

import pytest

from tests.servers import ADS, in_process, publish


@pytest.fixture(scope="session")
def store(tmp_path_factory):
    return publish(tmp_path_factory.mktemp("small") / "store", "v1")


@pytest.fixture
def serve(store, tmp_path_factory):
    with ExitStack() as stack:

        def start(location=store, shared=None, **options):
            shared = shared or tmp_path_factory.mktemp("shared")
            return stack.enter_context(in_process(location, shared, **options))

        yield start


@pytest.fixture
def client(serve):
    return serve()


@pytest.fixture
def ads(tmp_path):
    (tmp_path / "ads.csv").write_text(ADS)
    return tmp_path / "ads.csv"

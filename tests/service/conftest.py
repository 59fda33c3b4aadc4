"""Fixtures of the service's tests."""

import pytest

from graphstore import Store

from support.http_server import start_server


@pytest.fixture(scope="module")
def server(reset_server, palm_directory, tmp_path_factory):
    """A server with the first session of `palm_directory`, and limits that a test can reach."""
    directory = tmp_path_factory.mktemp("served") / "store"
    with Store.open(directory, create=True, uri=reset_server()) as store:
        store.ingest(palm_directory / "session1.csv")
    with start_server(directory, "--max-upload", 2, "--queue", 8, "--erase-after", 3600) as server:
        yield server


@pytest.fixture(scope="session")
def probe(palm_directory):
    """Subject 001's left palm, from the session that is not enrolled."""
    return palm_directory / "001/left/session2/1.png"

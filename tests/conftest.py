"""Every storage test runs on a real Neo4j. Most share one server, and none is left running."""

import os

import pytest
from typer.testing import CliRunner

import graphstore
from graphstore.storage.server_control import ServerControl

from support.database import execute_cypher, stop_local_servers

CLEAR_DATABASE_QUERY = """
MATCH (n) WHERE NOT (n:Migration AND n.version IS NOT NULL) CALL (n) { DETACH DELETE n } IN TRANSACTIONS
"""


@pytest.fixture(scope="session", autouse=True)
def _isolate_environment(tmp_path_factory):
    """No test reaches the user's store, and every server that a test started stops with the run."""
    with pytest.MonkeyPatch.context() as patch:
        for name in "NEO4J_USERNAME", "NEO4J_PASSWORD", "NEO4J_DATABASE":
            patch.delenv(name, raising=False)
        patch.setenv("GRAPHSTORE_DIR", str(tmp_path_factory.getbasetemp() / "no-store"))
        yield
    stop_local_servers(tmp_path_factory.getbasetemp())


@pytest.fixture(scope="session")
def reset_server(tmp_path_factory):
    """A function that empties the shared server and returns its URI. The password is in the environment."""
    with graphstore.Store.open(tmp_path_factory.mktemp("neo4j") / "store", create=True) as host_store:
        login = ServerControl(host_store.directory).get_login()
        os.environ["NEO4J_PASSWORD"] = login.password

        def reset():
            execute_cypher(host_store, CLEAR_DATABASE_QUERY)
            return login.uri

        yield reset


@pytest.fixture
def server_uri(reset_server):
    """The URI of an empty Neo4j, as a user would run one."""
    return reset_server()


@pytest.fixture
def store(server_uri, tmp_path):
    """An empty store on the shared server."""
    with graphstore.Store.open(tmp_path / "store", create=True, uri=server_uri) as store:
        yield store


@pytest.fixture
def populated_store(store, palm_directory):
    """`store`, holding the first session of `palm_directory`."""
    assert store.ingest(palm_directory / "session1.csv").added == 24
    return store


@pytest.fixture
def local_store_directory(tmp_path):
    """The path for a store with its own Neo4j, which takes seconds to start."""
    yield tmp_path / "local"
    stop_local_servers(tmp_path)


@pytest.fixture(scope="session")
def palm_directory(tmp_path_factory):
    """Generated crops, 6 subjects x 2 hands x 2 sessions x 2, listed in session1.csv and session2.csv."""
    from graphstore.synthetic import write_collection

    directory = tmp_path_factory.mktemp("palms")
    write_collection(directory, subjects=6, sessions=2, samples=2)
    return directory


@pytest.fixture(scope="session")
def run_cli():
    """A function that runs the command line in this process: `run_cli("list", "--store", directory)`."""
    from graphstore.cli.main import app

    def run(*arguments, **options):
        return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False, **options)

    return run

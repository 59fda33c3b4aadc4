"""Direct access to a store's Neo4j, as a user with a driver has."""

import os
from contextlib import suppress

import neo4j

from graphstore import StoreUnavailable
from graphstore.storage.server_control import ServerControl


def execute_cypher(store, *statements, **parameters):
    """Run each statement with write access, and return the last one's records as dicts."""
    login = ServerControl(store.directory).get_login()
    auth = login.username, login.password or os.environ["NEO4J_PASSWORD"]
    with neo4j.GraphDatabase.driver(login.uri, auth=auth) as driver, driver.session() as session:
        return [session.run(statement, parameters).data() for statement in statements][-1]


def stop_local_servers(root):
    """Kill the local Neo4j of every store under `root`."""
    for store_file in root.rglob("store.json"):
        with suppress(StoreUnavailable):
            control = ServerControl(store_file.parent)
            if control.is_local:
                control.stop(kill=True)

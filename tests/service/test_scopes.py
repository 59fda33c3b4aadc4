"""Which key may call which route."""

import pytest

from graphstore import SCOPES, list_named_queries

from support.http_server import generate_png, start_server

# Each route: the scopes that allow it, beside `admin`, and whether a key with a `where` may call it.
ROUTES = {
    "POST /assess": ({"decide", "enrol"}, True),
    "POST /identify": ({"decide"}, True),
    "POST /verify": ({"decide"}, True),
    "POST /enrol": ({"enrol"}, True),
    "GET /conflicts": ({"review"}, True),
    "GET /conflicts/{id}": ({"review"}, True),
    "POST /conflicts/{id}/resolve": ({"review"}, True),
    "GET /templates": ({"read"}, True),
    "GET /templates/{id}": ({"read"}, True),
    "DELETE /templates": (set(), True),
    "GET /subjects": ({"read"}, True),
    "GET /subjects/{id}": ({"read"}, True),
    "PATCH /subjects/{id}": (set(), True),
    "GET /queries": ({"read"}, False),
    **{f"GET /queries/{name}": ({"read"}, False) for name in list_named_queries()},
    "GET /info": ({"read"}, False),
    "GET /sensor-patterns": ({"read"}, False),
    "GET /metrics": ({"read"}, False),
    "GET /audit": (set(), False),
    "GET /key": (set(SCOPES), True),
    "GET /keys": (set(), False),
    "POST /keys": (set(), False),
    "DELETE /keys/{name}": (set(), False),
}


def list_routes_without_code(client, code):
    """Call every route, with no fields, and return those that are not refused with `code`."""
    routes = set()
    for route in ROUTES:
        response = client.request(*route.split(), params={"limit": 0} if "/queries/" in route else None)
        assert response.status_code < 500, route
        if response.is_success or response.json()["code"] != code:
            routes.add(route)
    return routes


def test_table_lists_every_route(server):
    paths = server.create_client().get("/openapi.json").json()["paths"]
    assert {f"{method.upper()} {path}" for path in paths for method in paths[path]} == {
        *ROUTES,
        "GET /health",
    }


@pytest.mark.parametrize("scope", SCOPES)
def test_scope_allows_only_its_routes(server, scope):
    expected_routes = {route for route, (scopes, _) in ROUTES.items() if scope in {*scopes, "admin"}}
    assert list_routes_without_code(server.create_key_client(scope), "scope_required") == expected_routes


def test_tokens_have_admin_and_decide_scopes(server):
    assert server.admin.get("/key").json() == {"name": "admin", "scopes": list(SCOPES), "where": None}
    assert server.decision.get("/key").json() == {"name": "decision", "scopes": ["decide"], "where": None}


def test_confined_key_cannot_call_store_wide_routes(server):
    client = server.create_key_client("admin", where={"site": "north"})
    expected_routes = {route for route, (_, is_confinable) in ROUTES.items() if is_confinable}
    assert list_routes_without_code(client, "key_confined") == expected_routes


def test_every_route_but_health_requires_key(server):
    assert server.url.startswith("http://127.0.0.1:")
    for token, code in (None, "missing_key"), (server.read_token("admin")[:-1], "invalid_key"):
        client = server.create_client(token)
        assert list_routes_without_code(client, code) == set()
        assert client.get("/info").status_code == 401
        assert client.get("/health").json() == {"status": "ok"}
        assert client.get("/docs/", follow_redirects=True).text == client.get("/docs").text


def test_key_is_created_audited_and_revoked_without_restart(server, probe):
    fields = {"name": "kiosk", "scopes": ["decide"]}
    created = server.admin.post("/keys", json=fields)
    assert created.status_code == 201
    assert server.admin.post("/keys", json=fields).status_code == 409
    secret = created.json()["secret"]
    assert "kiosk" in server.admin.get("/keys").text and secret not in server.admin.get("/keys").text

    kiosk = server.create_client(secret)
    assert (
        kiosk.post_image("/identify", probe).json() == server.decision.post_image("/identify", probe).json()
    )
    [entry] = server.admin.get("/audit", params={"key": "kiosk", "since": "2020-01-01"}).json()["rows"]
    assert (entry["token"], entry["action"], entry["subjects"]) == ("kiosk", "identify", ["001"])

    assert server.admin.delete("/keys/kiosk").json()["revoked"]
    assert kiosk.post_image("/identify", probe).json()["code"] == "invalid_key"
    [entry] = server.admin.get("/audit", params={"action": "revoke_key"}).json()["rows"]
    assert (entry["token"], entry["name"]) == ("admin", "kiosk")


def test_enrolment_desk_cannot_force_or_learn_other_subject(server, probe):
    desk = server.create_key_client("enrol")
    assert desk.post_image("/enrol", generate_png(0), subject="new").status_code == 201
    forced = desk.post_image("/enrol", probe, subject="duplicate", force=True)
    assert (forced.status_code, forced.json()["fields"]) == (403, ["force"])
    held_back = desk.post_image("/enrol", probe, subject="duplicate")
    assert (held_back.status_code, held_back.json()["code"]) == (409, "duplicate_palm")
    assert not any(text in held_back.text for text in ('"001"', "'001'", "score", "force", "template"))
    reviewed = server.create_key_client("enrol", "review").post_image("/enrol", probe, subject="duplicate")
    assert reviewed.json()["other_subject"] == "001" and reviewed.json()["score"] > 0


def test_damaged_key_file_refuses_keys_but_not_tokens(server):
    client, key_file = server.create_key_client("read"), server.store_directory / "keys.json"
    content = key_file.read_bytes()
    key_file.write_bytes(content[:-9])
    try:
        assert client.get("/key").json()["code"] == "store_unavailable"
        assert client.get("/health").json()["failed_checks"] == ["keys"]
        assert server.admin.get("/key").status_code == 200
    finally:
        key_file.write_bytes(content)


def test_keys_only_server_ignores_token_files(server):
    with start_server(server.store_directory, "--keys-only") as keys_only_server:
        assert keys_only_server.admin.get("/info").status_code == 401
        client = keys_only_server.create_client(
            server.admin.post("/keys", json={"name": "only", "scopes": ["read"]}).json()["secret"]
        )
        assert client.get("/info").status_code == 200

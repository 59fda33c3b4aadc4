"""The body of each error."""

import re

import pytest

IMAGE = {"files": {"image": b"notes"}}
JSON_HEADERS = {"Content-Type": "application/json"}
SURROGATE_BODY = r'{"name": "\ud800", "scopes": ["read"]}'


@pytest.mark.parametrize(
    ("route", "request_options", "expected_status", "expected_code", "expected_fields"),
    [
        ("POST /identify", {}, 400, "missing_field", ["image"]),
        ("POST /identify", IMAGE | {"data": {"top": 0}}, 400, "invalid_field", ["top"]),
        ("POST /identify", IMAGE | {"data": {"fpir": 2}}, 400, "invalid_input", ["fpir"]),
        ("POST /identify", IMAGE | {"data": {"tpo": 1}}, 400, "unknown_field", ["tpo"]),
        ("POST /identify", IMAGE | {"data": {"top": [1, 2]}}, 400, "repeated_field", ["top"]),
        ("POST /identify", {"headers": {"Content-Type": "multipart/form-data"}}, 400, "invalid_body", []),
        ("POST /identify", {"content": bytes(2_000_001)}, 413, "upload_too_large", []),
        ("POST /verify", IMAGE | {"data": {"subject": "nobody"}}, 404, "not_found", []),
        ("POST /keys", {"content": "{", "headers": JSON_HEADERS}, 400, "invalid_body", []),
        ("POST /keys", {"data": {"name": "x"}}, 400, "invalid_body", []),
        ("POST /keys", {"json": {"name": "x", "scopes": []}}, 400, "invalid_scope", ["scopes"]),
        (
            "POST /keys",
            {"content": SURROGATE_BODY, "headers": JSON_HEADERS},
            400,
            "invalid_key_name",
            ["name"],
        ),
        ("DELETE /keys/x", {}, 404, "key_not_found", []),
        ("DELETE /templates", {}, 400, "missing_field", ["subject", "template"]),
        ("GET /audit?since=yesterday", {}, 400, "invalid_field", ["since"]),
        ("GET /templates/x", {}, 404, "not_found", []),
        ("GET /queries/x", {}, 404, "unknown_route", []),
        ("GET /static/x", {}, 404, "unknown_route", []),
        ("GET /x", {}, 404, "unknown_route", []),
        ("GET /identify", {}, 405, "method_not_allowed", []),
    ],
)
def test_refusal_has_code_and_fields(
    server, route, request_options, expected_status, expected_code, expected_fields
):
    response = server.admin.request(*route.split(), **request_options)
    body = response.json()
    assert (response.status_code, body["code"], body["fields"]) == (
        expected_status,
        expected_code,
        expected_fields,
    )
    assert not re.search(r"--\w|graphstore \w|=True", body["detail"])


def test_refusal_has_structured_values(server):
    assert server.admin.delete("/templates?subject=nobody").json()["subject"] == "nobody"
    assert server.admin.put("/templates").headers["allow"] == "GET, DELETE"
    assert server.decision.get("/info").json()["scopes"] == ["read"]

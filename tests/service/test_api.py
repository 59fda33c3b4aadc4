"""The routes, the roles and the limits of one server."""

import base64
import json
import re
import urllib.request
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing
from http.client import HTTPConnection

import pytest

from graphstore import Store, assess
from graphstore.storage.directory import StoreDirectory

from support.http_server import generate_png

SPECIAL_CHARACTER_ID = '=1+1 "é" {x}/../<b>&?#%'


def test_searches_match_library(server, probe):
    identified = server.admin.post_image("/identify", probe, top=3, fpir=0.01).json()
    verified = server.admin.post_image("/verify", probe, subject="002", hand="Left", fmr=0.001).json()
    with Store.open(server.store_directory) as store:
        expected = store.identify(probe, 3, fpir=0.01), store.verify(probe, "002", "left", fmr=0.001)
    match = {"subject": "001", "hand": "left"}
    assert identified == expected[0].to_dict() | {"match": match, "picture": None}
    assert verified == expected[1].to_dict() | {"match": None, "picture": None}
    assert (len(identified["candidates"]), verified["decision"]) == (3, "no_match")


def test_picture_is_png(server, probe):
    picture = server.admin.post_image("/verify", probe, subject="001", picture=True).json()["picture"]
    assert base64.b64decode(picture.removeprefix("data:image/png;base64,")).startswith(b"\x89PNG")


def test_routes_preserve_special_characters_in_id(server):
    admin, subject_field = server.admin, {"subject": SPECIAL_CHARACTER_ID}
    added, repeated = (
        admin.post_image("/enrol", generate_png(0), **subject_field, hand="left", session="07")
        for _ in range(2)
    )
    assert (added.status_code, repeated.status_code) == (201, 200)
    assert (repeated.json()["status"], repeated.json()["template"]) == ("skipped", added.json()["template"])
    [row] = admin.get("/templates", params=subject_field).json()["rows"]
    assert (row["subject"], row["session"], row["template"]) == (
        SPECIAL_CHARACTER_ID,
        "07",
        added.json()["template"],
    )
    assert (
        admin.post_image("/identify", generate_png(0, 2)).json()["match"]["subject"] == SPECIAL_CHARACTER_ID
    )

    assert admin.delete("/templates", params=subject_field).json() == {
        "deleted": 1,
        "erasure_starts_within": 3600,
    }
    candidates = admin.post_image("/identify", generate_png(0)).json()["candidates"]
    assert SPECIAL_CHARACTER_ID not in [candidate["subject"] for candidate in candidates]
    assert admin.get("/templates", params=subject_field).json()["rows"] == []
    assert admin.get("/info").json()["pending_erasure"]


def test_enrol_holds_back_duplicate_unless_forced(server):
    assert server.admin.post_image("/enrol", generate_png(1), subject="first").status_code == 201
    held_back = server.admin.post_image("/enrol", generate_png(1, 2), subject="second")
    assert held_back.status_code == 409 and "'first'" in held_back.json()["detail"]
    forced = server.admin.post_image("/enrol", generate_png(1, 2), subject="second", force=True)
    assert server.admin.delete("/templates", params={"template": forced.json()["template"]}).json()["deleted"]


def test_pagination_covers_all_rows(server):
    expected_rows = server.admin.get("/templates").json()["rows"]
    rows, offset = [], 0
    while offset is not None:
        page = server.admin.get("/templates", params={"limit": 8, "offset": offset}).json()
        rows, offset = rows + page["rows"], page["next_offset"]
    assert rows == expected_rows and len(rows) >= 24


def test_named_queries_accept_parameters(server):
    names = [query["name"] for query in server.admin.get("/queries").json()]
    assert {server.admin.get(f"/queries/{name}").status_code for name in names} == {200}
    with Store.open(server.store_directory) as store:
        expected = store.query("edge-lengths", width=7.5)
    assert server.admin.get("/queries/edge-lengths?width=7.5").json()["rows"] == expected
    assert server.admin.get("/queries/RETURN 1").status_code == 404


@pytest.mark.parametrize(
    ("path", "fields", "expected_status", "expected_detail"),
    [
        ("/identify", {"top": 0}, 400, "top"),
        ("/identify", {"fpir": "nan"}, 400, "fpir"),
        ("/identify", {"fmr": 0.1}, 400, "fmr: no such field"),
        ("/identify?fpir=1e-9", {}, 400, "not in the URL"),
        ("/verify", {}, 400, "subject"),
        ("/verify", {"subject": ["001", "002"]}, 400, "more than once"),
        ("/verify", {"subject": "nobody"}, 404, "nobody"),
        ("/enrol", {"subject": " "}, 400, "blank"),
        ("/enrol", {"subject": "x", "hand": "both"}, 400, "hand"),
    ],
)
def test_error_names_invalid_field(server, probe, path, fields, expected_status, expected_detail):
    response = server.admin.post_image(path, probe, **fields)
    assert response.status_code == expected_status and expected_detail in response.json()["detail"]


def test_invalid_image_reports_reason(server, probe):
    assert server.admin.post_image("/identify", b"notes").json()["decision"] == "rejected"
    refused = server.admin.post_image("/enrol", b"notes", subject="x")
    assert refused.status_code == 422 and "not a PNG" in refused.json()["detail"]
    for body in {"data": {"image": str(probe)}}, {"content": probe.read_bytes()}, {"json": {"image": ""}}:
        response = server.admin.post("/identify", **body)
        assert response.status_code == 400 and "multipart" in response.json()["detail"]


@pytest.mark.parametrize("query", ["", "hand=left", "subject=", "subject=003&hnd=left", "subject=003&hand="])
def test_ambiguous_delete_is_rejected(server, query):
    assert server.admin.delete(f"/templates?{query}").status_code == 400
    assert len(server.admin.get("/templates?subject=003").json()["rows"]) == 4


def test_decision_token_receives_only_decisions(server, probe):
    def get_decision(route, image, **fields):
        body = server.decision.post_image(route, image, **fields).json()
        assert body.pop("assessments") == [assess(image).to_dict()]
        return body

    match = {"decision": "match", "match": {"subject": "001", "hand": "left"}, "reason": None, "code": None}
    assert get_decision("/identify", probe) == get_decision("/verify", probe, subject="001") == match
    no_match = {"decision": "no_match", "match": None, "reason": None, "code": None}
    assert get_decision("/identify", generate_png(2)) == no_match
    # An impostor gets the same response whether or not the claimed subject is enrolled.
    assert (
        get_decision("/verify", probe, subject="002")
        == get_decision("/verify", probe, subject="nobody")
        == no_match
    )
    rejected = get_decision("/verify", b"notes", subject="002")
    assert rejected == get_decision("/verify", b"notes", subject="nobody")
    assert rejected["decision"] == "rejected" and "not a PNG" in rejected["reason"]


def test_decision_token_cannot_set_admin_fields(server, probe):
    for field, value in ("fpir", 0.5), ("top", 1), ("exhaustive", True), ("picture", True):
        assert server.decision.post_image("/identify", probe, **{field: value}).status_code == 403
    for field, value in ("fmr", 0.5), ("picture", True):
        assert (
            server.decision.post_image("/verify", probe, subject="001", **{field: value}).status_code == 403
        )


def test_oversized_upload_gets_413(server):
    request = server.admin.build_request("POST", "/identify", files={"image": bytes(20_000_000)})
    headers = {name: request.headers[name] for name in ("content-type", "authorization")}
    chunked = server.admin.post("/identify", content=iter([request.read()]), headers=headers)
    for response in server.admin.send(request), chunked:
        assert response.status_code == 413 and "2 MB" in response.json()["detail"]
    # urllib asks for the connection to be closed, and reads nothing until it has sent everything.
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with pytest.raises(urllib.error.HTTPError, match="413"):
        opener.open(urllib.request.Request(str(request.url), request.read(), headers))
    assert server.admin.post_image("/identify", bytes(1_900_000)).status_code == 200


def test_full_write_queue_gets_429_while_searches_continue(server, probe):
    with ThreadPoolExecutor(9) as executor:
        with StoreDirectory(server.store_directory).lock_for_writing():  # the lock that an export holds
            futures = [
                executor.submit(
                    server.admin.post_image, "/enrol", generate_png(10 + index), subject=f"queued-{index}"
                )
                for index in range(9)
            ]
            refused = next(as_completed(futures)).result()
            assert (refused.status_code, refused.headers["retry-after"]) == (429, "1")
            assert server.decision.post_image("/identify", probe).json()["decision"] == "match"
            assert server.admin.get("/health").status_code == 200
        assert sorted(future.result().status_code for future in futures) == [201] * 8 + [429]
    rows = server.admin.get("/templates").json()["rows"]
    assert sum(row["subject"].startswith("queued-") for row in rows) == 8


def test_audit_log_records_role(server, probe):
    template = server.admin.post_image("/enrol", generate_png(3), subject="logged").json()["template"]
    server.decision.post_image("/identify", generate_png(3, 2))
    server.decision.post_image("/verify", probe, subject="logged")
    server.decision.post_image("/verify", probe, subject="nobody")
    server.admin.delete("/templates?subject=logged")
    text = (server.store_directory / "journal.jsonl").read_text()
    entries = [json.loads(line) for line in text.splitlines()[-5:]]
    keys = "action", "token", "subjects", "templates", "decision"
    assert [tuple(map(entry.get, keys)) for entry in entries] == [
        ("enrol", "admin", ["logged"], [template], None),
        ("identify", "decision", ["logged"], [template], "match"),
        ("verify", "decision", ["logged"], [], "no_match"),
        ("verify", "decision", [], [], "no_match"),
        ("delete", "admin", ["logged"], [template], None),
    ]
    assert not re.search(f"logged|{server.read_token('admin')}", server.log_path.read_text())


@pytest.mark.parametrize("page", ["/", "/docs"])
def test_pages_load_only_local_assets(server, page):
    client = server.create_client()
    html = client.get(page).text
    files = [link for link in re.findall(r'(?:src|href)="(.*?)"', html) if not link.startswith("data:")]
    assert "://" not in html and len(files) >= 2
    assert {client.get(file).status_code for file in files} == {200}


def test_static_route_serves_only_assets(server):
    client = server.create_client()
    assert "frame-ancestors 'none'" in client.get("/").headers["content-security-policy"]
    for path in "/static/%2e%2e/%2e%2e/auth.py", "/static/%2e%2e/templates", "/static/":
        assert client.get(path).status_code == 404


@pytest.mark.parametrize(
    ("role", "content_length", "expected_status"),
    [(None, 1000, 401), ("decision", 1000, 403), ("admin", 10**7, 413)],
)
def test_rejection_precedes_request_body(server, role, content_length, expected_status):
    with closing(HTTPConnection(server.url.removeprefix("http://"), timeout=20)) as connection:
        connection.putrequest("POST", "/enrol")
        connection.putheader("Content-Type", "multipart/form-data; boundary=x")
        connection.putheader("Content-Length", content_length)
        if role:
            connection.putheader("Authorization", f"Bearer {server.read_token(role)}")
        connection.endheaders()
        assert connection.getresponse().status == expected_status


def test_reports_match_library(server):
    with Store.open(server.store_directory) as store:
        assert server.admin.get("/info").json().keys() == store.info().to_dict().keys()
        assert server.admin.get("/templates").json()["rows"] == [
            metadata.to_dict() for metadata in store.entries()
        ]


def test_serve_reports_used_port_and_missing_store(server, run_cli, tmp_path):
    result = run_cli("serve", "--store", server.store_directory, "--port", server.url.rpartition(":")[2])
    assert result.exit_code == 2 and "--port" in result.stderr
    assert run_cli("serve", "--store", tmp_path, "--port", 0).exit_code == 3

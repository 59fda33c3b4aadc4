"""A key with a `where`. Subjects 001 and 002 are in the north, 003 is in the south, and others nowhere."""

import pytest

from support.http_server import generate_png

NORTH = {"site": "north"}


@pytest.fixture(scope="module")
def north_admin(server):
    for subject, site in ("001", "north"), ("002", "north"), ("003", "south"):
        server.admin.patch(f"/subjects/{subject}", json={"attributes": {"site": site}}).raise_for_status()
    return server.create_key_client("admin", where=NORTH)


def test_listings_have_only_subjects_inside(north_admin):
    assert [item["id"] for item in north_admin.get("/subjects?search=00").json()["items"]] == ["001", "002"]
    rows = north_admin.get("/templates?hand=left&limit=4").json()["rows"]
    assert [row["subject"] for row in rows] == ["001", "001", "002", "002"]
    assert north_admin.get(f"/templates/{rows[0]['template']}").status_code == 200
    assert north_admin.get("/templates?subject=001").json()["rows"]
    assert "003" not in {row["subject"] for row in north_admin.get("/templates").json()["rows"]}


@pytest.mark.parametrize(
    "route",
    [
        "GET /subjects/{subject}",
        "PATCH /subjects/{subject}",
        "GET /templates?subject={subject}",
        "GET /templates/{template}",
        "DELETE /templates?subject={subject}",
        "DELETE /templates?subject={subject}&hand=unknown",
        "DELETE /templates?template={template}",
        "DELETE /templates?subject=001&template={template}",
    ],
)
def test_subject_outside_looks_unknown(server, north_admin, route):
    outside = server.admin.get("/subjects/003").json()
    template, unknown_template = outside["palms"][0]["templates"][0]["template"], "0" * 16

    def get_body(**values):
        return north_admin.request(*route.format(**values).split(), json={"attributes": NORTH}).text

    body = get_body(subject="003", template=template)
    unknown_body = get_body(subject="999", template=unknown_template)
    assert body == unknown_body.replace(unknown_template, template).replace('"999"', '"003"').replace(
        "'999'", "'003'"
    )
    assert server.admin.get("/subjects/003").json() == outside


def test_request_cannot_widen_where_or_move_subject_out(north_admin):
    for response in (
        north_admin.get("/subjects?where=Site=south"),
        north_admin.patch("/subjects/001", json={"attributes": {"SITE": "south"}}),
        north_admin.patch("/subjects/001", json={"attributes": {"site": None}}),
    ):
        assert (response.status_code, response.json()["code"]) == (403, "key_confined")
    assert north_admin.patch("/subjects/001", json={"attributes": NORTH | {"floor": 1}}).status_code == 200
    assert [item["id"] for item in north_admin.get("/subjects?where=floor=1").json()["items"]] == ["001"]


@pytest.fixture(scope="module")
def south_probe(palm_directory):
    return palm_directory / "003/left/session2/1.png"


def test_identify_searches_only_inside(server, north_admin, probe, south_probe):
    assert north_admin.post_image("/identify", probe).json()["match"]["subject"] == "001"
    for fields in {}, {"exhaustive": True}:
        answer = north_admin.post_image("/identify", south_probe, top=100, **fields).json()
        assert answer["decision"] == "no_match" and "003" not in {
            item["subject"] for item in answer["candidates"]
        }
    assert (
        north_admin.post_image("/identify", south_probe, where="site=south").json()["code"] == "key_confined"
    )
    assert server.admin.post_image("/identify", south_probe, where="site=south").json()["decision"] == "match"
    assert server.admin.post_image("/identify", south_probe, where="site=north").json()["match"] is None


def test_decide_scope_cannot_test_attributes(server, north_admin, probe):
    kiosk = server.create_key_client("decide", where=NORTH)
    assert kiosk.post_image("/identify", probe, where="site=north").json()["decision"] == "match"
    for client in kiosk, server.decision:
        assert client.post_image("/identify", probe, where="floor=1").json()["code"] == "scope_required"


def test_verify_treats_subject_outside_as_unknown(server, north_admin, probe, south_probe):
    kiosk = server.create_key_client("decide", where=NORTH)
    assert kiosk.post_image("/verify", probe, subject="001").json()["decision"] == "match"
    unknown = kiosk.post_image("/verify", south_probe, subject="999").json()
    for _ in range(5):
        assert kiosk.post_image("/verify", south_probe, subject="003").json() == unknown
    assert kiosk.post_image("/verify", south_probe, subject="003").status_code == 429
    # Those failures do not lock the subject out elsewhere.
    assert server.decision.post_image("/verify", south_probe, subject="003").json()["decision"] == "match"
    outside, unknown = (north_admin.post_image("/verify", south_probe, subject=id) for id in ("003", "999"))
    assert outside.status_code == 404 and outside.text == unknown.text.replace("999", "003")


def test_enrol_puts_new_subject_inside(server, north_admin):
    assert north_admin.post_image("/enrol", generate_png(0), subject="new").status_code == 201
    assert server.admin.get("/subjects/new").json()["attributes"] == NORTH
    refused = north_admin.post_image("/enrol", generate_png(1), subject="other", attribute="site=south")
    assert (refused.json()["code"], refused.json()["fields"]) == ("key_confined", ["attribute"])


def test_enrol_reveals_nothing_of_conflict_outside(server, north_admin, south_probe, palm_directory):
    outside = server.admin.get("/subjects/003").json()
    enrolled_image = palm_directory / "003/left/session1/1.png"
    responses = [
        north_admin.post_image("/enrol", south_probe, subject="duplicate"),
        north_admin.post_image("/enrol", enrolled_image, subject="duplicate"),
        north_admin.post_image("/enrol", enrolled_image, subject="003", hand="left"),
        north_admin.post_image("/enrol", south_probe, subject="003", hand="left", force=True, replace=True),
    ]
    assert {(response.status_code, response.text) for response in responses} == {(409, responses[0].text)}
    assert responses[0].json().keys() == {"detail", "code", "fields"} and "003" not in responses[0].text
    assert server.admin.get("/subjects/003").json() == outside

    conflicts = server.admin.get("/conflicts").json()["items"]
    path = next(f"/conflicts/{item['id']}" for item in conflicts if item["other_subject"] == "003")
    assert "003" not in {item["other_subject"] for item in north_admin.get("/conflicts").json()["items"]}
    assert north_admin.get(path).status_code == 404
    assert north_admin.post(f"{path}/resolve", json={"action": "move"}).status_code == 404


def test_conflict_inside_cannot_be_moved_outside(north_admin, probe):
    held_back = north_admin.post_image("/enrol", probe, subject="second").json()
    assert held_back["other_subject"] == "001"
    path = f"/conflicts/{held_back['conflict']}/resolve"
    assert north_admin.post(path, json={"action": "move", "subject": "003", "force": True}).status_code == 404
    assert north_admin.post(path, json={"action": "discard"}).status_code == 200

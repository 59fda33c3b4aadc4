"""Assessments, and several images in one request."""

from graphstore import assess

from support.http_server import generate_png


def test_assess_matches_library(server, probe):
    for image in probe, b"notes":
        assert server.decision.post_image("/assess", image).json() == assess(image).to_dict()
    assert server.decision.post_image("/assess", [probe, probe]).json()["code"] == "repeated_field"


def test_decisions_have_assessment_of_each_image(server, probe):
    images = [probe, probe.with_name("2.png")]
    expected = {
        "decision": "match",
        "match": {"subject": "001", "hand": "left"},
        "reason": None,
        "code": None,
        "assessments": [assess(image).to_dict() for image in images],
    }
    assert server.decision.post_image("/identify", images).json() == expected
    assert server.decision.post_image("/verify", images, subject="001").json() == expected
    too_many = server.decision.post_image("/identify", [probe] * 11)
    assert (too_many.status_code, too_many.json()["fields"]) == (400, ["image"])


def test_two_people_do_not_match(server, probe, palm_directory):
    images = [probe, palm_directory / "002/left/session2/1.png"]
    assert server.decision.post_image("/identify", images).json()["match"] is None


def test_enrol_takes_both_hands_and_attributes(server):
    images = [generate_png(0), generate_png(1)]
    fields = {"subject": "both", "hand": ["left", "Right"], "attribute": ["site=north", "note=a=b"]}
    added, repeated = (server.admin.post_image("/enrol", images, **fields) for _ in range(2))
    assert (added.status_code, repeated.status_code) == (201, 200)
    outcomes = added.json()["outcomes"]
    assert [outcome["hand"] for outcome in outcomes] == ["left", "right"]
    assert [outcome["assessment"] for outcome in outcomes] == [assess(image).to_dict() for image in images]
    assert added.json() == outcomes[0] | {"outcomes": outcomes}
    assert server.admin.get("/subjects/both").json()["attributes"] == {"note": "a=b", "site": "north"}


def test_enrol_refuses_whole_list_and_names_image(server):
    refused = server.admin.post_image("/enrol", [generate_png(2), b"notes"], subject="none")
    assert (refused.status_code, refused.json()["index"]) == (422, 1)
    assert refused.json()["assessment"] == assess(b"notes").to_dict()
    assert server.admin.get("/subjects/none").status_code == 404


def test_enrol_errors_name_form_fields(server, probe):
    refused = server.admin.post_image("/enrol", probe, subject="x", attribute="site").json()
    assert refused["fields"] == ["attribute"] and refused["detail"].startswith("`attribute` takes")
    refused = server.admin.post_image("/enrol", probe, subject="x", hand=["left", "right"]).json()
    assert refused["fields"] == ["hand"]


def test_blank_repeatable_fields_count_as_omitted(server, probe):
    assert server.decision.post_image("/identify", probe, where="").json()["decision"] == "match"
    added = server.admin.post_image("/enrol", generate_png(3), subject="blank", hand="", attribute="")
    assert added.json()["hand"] == "unknown"


def test_desk_replaces_only_palm_that_it_presents(server):
    desk = server.create_key_client("enrol")

    def list_templates():
        return [row["template"] for row in server.admin.get("/templates?subject=owner").json()["rows"]]

    original = desk.post_image("/enrol", generate_png(4), subject="owner", hand="left").json()["template"]
    for hand in "left", "unknown", "right":
        desk.post_image("/enrol", generate_png(5), subject="owner", hand=hand, replace=True)
        assert original in list_templates()
    replacement = desk.post_image("/enrol", generate_png(4, 2), subject="owner", hand="left", replace=True)
    assert replacement.json()["template"] in list_templates() and original not in list_templates()

"""The review of held-back captures."""

from support.http_server import generate_png


def hold_back_duplicate(server, palm_index):
    """Enrol one palm under two ids, and return the path of the conflict."""
    desk = server.create_key_client("enrol")
    desk.post_image("/enrol", generate_png(palm_index), subject=f"first-{palm_index}").raise_for_status()
    held_back = desk.post_image("/enrol", generate_png(palm_index, 2), subject=f"second-{palm_index}").json()
    assert held_back["assessment"]["usable"]
    return f"/conflicts/{held_back['conflict']}"


def test_reviewer_sees_both_sides_and_moves_capture(server):
    path, reviewer = hold_back_duplicate(server, 0), server.create_key_client("review")
    conflict = reviewer.get(path).json()
    assert (conflict["subject"], conflict["other_subject"]) == ("second-0", "first-0")
    assert conflict.pop("graph")["edges"]
    other_template = server.admin.get(f"/templates/{conflict['other_template']}").json()
    assert conflict.pop("other_graph") == other_template["graph"]
    assert conflict in reviewer.get("/conflicts").json()["items"]

    resolution = reviewer.post(f"{path}/resolve", json={"action": "move"}).json()
    assert reviewer.get(path).json()["code"] == "conflict_not_found"
    assert server.admin.get(f"/templates/{resolution['template']}").json()["subject"] == "first-0"
    entry = server.admin.get("/audit?action=resolve_conflict").json()["rows"][-1]
    assert entry["token"] == reviewer.get("/key").json()["name"]


def test_refused_resolution_keeps_conflict(server):
    path, reviewer = hold_back_duplicate(server, 1), server.create_key_client("review")
    for body, expected_status in (
        ({"action": "delete"}, 400),
        ({"action": "discard", "subject": "001"}, 400),
        ({"action": "move", "subject": "001"}, 409),
        ({"action": "move", "subject": "001", "force": True}, 403),
    ):
        assert reviewer.post(f"{path}/resolve", json=body).status_code == expected_status
    assert reviewer.post(f"{path}/resolve", json={"action": "discard"}).json()["template"] is None

"""Subjects, and templates with their graphs."""

from urllib.parse import quote

from graphstore import Store

from support.http_server import generate_png


def test_subject_pages_match_library(server):
    items, parameters = [], {"limit": 4}
    while parameters.get("cursor", "") is not None:
        page = server.admin.get("/subjects", params=parameters).json()
        items, parameters["cursor"] = items + page["items"], page["next_cursor"]
    with Store.open(server.store_directory) as store:
        assert items == store.subjects.list().to_dict()["items"] and len(items) >= 6
    assert [item["id"] for item in server.admin.get("/subjects?search=03").json()["items"]] == ["003"]
    assert server.admin.get("/subjects?cursor=*").json()["code"] == "invalid_cursor"


def test_patch_sets_and_removes_attributes(server):
    subject = '=1 "é"/x/?#%'
    server.admin.post_image("/enrol", generate_png(0), subject=subject)
    path = f"/subjects/{quote(subject, safe='')}"
    attributes = {"site": "007", "floor": 2, "staff": True}
    server.admin.patch(path, json={"attributes": attributes | {"old": "x"}})
    updated = server.admin.patch(path, json={"attributes": {"old": None}}).json()
    assert (updated["id"], updated["attributes"]) == (subject, attributes)
    assert server.admin.get(path).json() == updated
    assert server.admin.get("/subjects?where=site=007&where=staff=true").json()["items"] == [updated]
    refused = server.admin.patch(path, json={"attributes": {"id": "x"}}).json()
    assert (refused["code"], refused["fields"]) == ("invalid_attribute", ["attributes"])
    assert server.admin.patch("/subjects/nobody", json={"attributes": {"a": 1}}).status_code == 404


def test_template_has_its_graph(server):
    [row] = server.admin.get("/templates?subject=001&limit=1").json()["rows"]
    template = server.admin.get(f"/templates/{row['template']}").json()
    graph = template.pop("graph")
    assert template == row
    assert (len(graph["vertices"]), len(graph["edges"])) == (row["vertices"], row["edges"])
    for (first, second), path in zip(graph["edges"], graph["paths"], strict=True):
        assert (path[0], path[-1]) == (graph["vertices"][first], graph["vertices"][second])

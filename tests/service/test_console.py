"""The console and the API docs, in the Chromium on PATH: `pytest -m browser`.

The tests share one server, so each enrols its own palms under its own subjects.
"""

import re
import uuid

import pytest
from playwright.sync_api import expect

from graphstore import Store, generate_palm_image

from support.browser import (
    DESKTOP_VIEWPORT,
    PHONE_VIEWPORT,
    check_layout,
    create_fake_camera,
    launch_chromium,
)
from support.http_server import generate_png

pytestmark = pytest.mark.browser

HTML_TEXT = "<img src=x onerror=alert(1)>/?#%" + "x" * 60
CAMERA_PALM = 2000
DROP_FILE_SCRIPT = """bytes => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([new Uint8Array(bytes)], "palm.png"));
  document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""
REPORT_CSP_VIOLATIONS_SCRIPT = """
if (location.pathname === "/") {
  addEventListener("securitypolicyviolation", (event) => reportError(new Error(event.violatedDirective)));
}"""


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    """A browser whose camera shows a generated left hand."""
    frames = [generate_palm_image(CAMERA_PALM, sample=sample, kind="hand") for sample in range(1, 5)]
    with launch_chromium(
        *create_fake_camera(tmp_path_factory.mktemp("camera") / "hand.y4m", frames)
    ) as browser:
        yield browser


@pytest.fixture
def page(browser, server):
    """A page that fails the test on a script error, a CSP violation, or a request to another host."""
    page, errors, urls = browser.new_page(base_url=server.url, viewport=DESKTOP_VIEWPORT), [], []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("request", lambda request: urls.append(request.url))
    page.add_init_script(REPORT_CSP_VIOLATIONS_SCRIPT)
    page.goto("/")
    yield page
    page.close()
    assert errors == [] and [url for url in urls if not url.startswith((server.url, "blob:", "data:"))] == []


@pytest.fixture
def admin_page(page, server):
    sign_in(page, server.read_token("admin"))
    return page


def create_key(server, *scopes, where=None):
    body = {"name": f"desk-{uuid.uuid4().hex[:8]}", "scopes": scopes, "where": where}
    return server.admin.post("/keys", json=body).raise_for_status().json()


def enrol_palm(server, palm_index, subject, sample=1, **fields):
    image = generate_png(palm_index, sample)
    return server.admin.post_image("/enrol", image, subject=subject, hand="left", **fields)


def list_hands(server, subject):
    return [row["hand"] for row in server.admin.get("/templates", params={"subject": subject}).json()["rows"]]


def submit_key(page, secret):
    page.get_by_label("Key", exact=True).fill(secret)
    page.keyboard.press("Enter")


def sign_in(page, secret):
    submit_key(page, secret)
    expect(page.get_by_role("button", name="Sign out")).to_be_visible()


def open_screen(page, title):
    page.get_by_role("link", name=title, exact=True).click()
    expect(page.get_by_role("heading", level=1)).to_have_text(title)


def click_button(container, name):
    container.get_by_role("button", name=name, exact=True).click()


def choose_files(page, *contents):
    files = [
        {"name": f"image-{index}.png", "mimeType": "image/png", "buffer": content}
        for index, content in enumerate(contents)
    ]
    with page.expect_file_chooser() as chooser:
        click_button(page, "Choose files")
    chooser.value.set_files(files)


def expect_notice(page, title, text=None):
    """Wait for the notice with `title` to contain `text`. The isolates around ids are ignored."""
    notice = page.locator(".notice", has=page.get_by_role("heading", name=title, exact=True))
    expect(notice).to_contain_text(re.compile("[\u2068\u2069]?".join(map(re.escape, text or title))))


def fill_label(page, subject, hand):
    page.get_by_label("Subject id").fill(subject)
    page.get_by_role("combobox", name="Hand").select_option(hand)


def open_subject(page, subject):
    open_screen(page, "Subjects")
    page.get_by_label("Search by id").fill(subject)
    page.keyboard.press("Enter")
    expect(page.locator("tbody tr")).to_have_count(1)
    click_button(page, subject)


def open_conflict(page, subject):
    open_screen(page, "Conflicts")
    page.get_by_role("row").filter(has_text=subject).get_by_role("button").click()
    expect(page.get_by_role("img", name="Vein graph")).to_have_count(2)


def start_camera(page):
    """Start the camera, wait for an outline, and return a handle of the video track."""
    page.context.grant_permissions(["camera"])
    click_button(page, "Use camera")
    expect(page.locator("video + div polygon")).to_be_visible()
    return page.evaluate_handle("document.querySelector('video').srcObject.getVideoTracks()[0]")


@pytest.mark.parametrize("secret", ["wrong", "“pasted…”", "two words"])
def test_sign_in_attributes_failure_to_invalid_key(page, secret):
    submit_key(page, secret)
    expect_notice(page, "Key not accepted")
    expect(page.get_by_label("Key", exact=True)).to_be_focused()
    check_layout(page, "sign-in")


@pytest.mark.parametrize(
    ("scope", "where", "expected_titles"),
    [
        ("decide", None, "Identify Verify"),
        ("enrol", None, "Enrol"),
        ("review", None, "Conflicts"),
        ("read", None, "Subjects Queries Status"),
        ("admin", {"site": "north"}, "Identify Verify Enrol Subjects Conflicts"),
    ],
)
def test_navigation_offers_only_permitted_screens(page, server, scope, where, expected_titles):
    page.goto("/#status")
    sign_in(page, create_key(server, scope, where=where)["secret"])
    titles = [*expected_titles.split(), "Help"]
    expect(page.get_by_role("navigation").get_by_role("link")).to_have_text(titles)
    for title in titles:
        open_screen(page, title)
        expect(page.locator(".loading")).to_have_count(0)
        expect(page.get_by_role("alert")).to_have_count(0)
    check_layout(page, "help")


def test_sign_out_clears_data_history_and_late_response(admin_page, server, probe):
    page = admin_page
    open_subject(page, "001")
    open_screen(page, "Identify")
    pending_routes = []
    page.route("**/identify", lambda route: pending_routes.append(route))
    with page.expect_request("**/identify"):
        choose_files(page, probe.read_bytes())
    with page.expect_event("requestfailed", lambda request: request.url.endswith("/identify")):
        click_button(page, "Sign out")
    expect(page.get_by_label("Key", exact=True)).to_have_value("")

    sign_in(page, create_key(server, "decide", "read")["secret"])
    pending_routes[0].continue_()
    expect(page.get_by_text("No decision yet")).to_be_visible()
    expect(page.locator(".thumbnail")).to_have_count(0)
    page.go_back()
    expect(page.get_by_role("heading", level=1)).to_have_text("Subjects")
    assert page.evaluate("localStorage.length + sessionStorage.length + document.cookie.length") == 0


def test_revoked_key_is_signed_out(page, server):
    key = create_key(server, "read")
    sign_in(page, key["secret"])
    expect(page.get_by_role("table")).to_be_visible()
    server.admin.delete(f"/keys/{key['name']}").raise_for_status()
    click_button(page, "Search")
    expect_notice(page, "Signed out", "revoked")
    expect(page.get_by_role("table")).to_have_count(0)


def test_identify_shows_decision_candidates_and_mcs(admin_page, server, probe):
    page = admin_page
    check_layout(page, "identify-empty")
    page.evaluate(DROP_FILE_SCRIPT, list(probe.read_bytes()))
    expect_notice(page, "Match", "Subject 001, left hand")
    candidates = server.admin.post_image("/identify", probe).json()["candidates"]
    expect(page.locator("td:nth-child(3)")).to_have_text([f"{row['score']:.1f}" for row in candidates])
    expect(page.locator("img.picture")).not_to_have_js_property("naturalWidth", 0)
    expect(page.locator(".thumbnail")).to_contain_text("Quality")
    check_layout(page, "identify")

    page.get_by_label("Attribute filter").fill("site=nowhere")
    expect(page.get_by_text("No decision yet")).to_be_visible()
    page.keyboard.press("Enter")
    expect_notice(page, "No match")


def test_identify_fuses_images_and_hides_scores_from_decision_token(page, server, palm_directory):
    def read_probe(palm):
        return (palm_directory / palm / "session2/1.png").read_bytes()

    sign_in(page, server.read_token("decision"))
    choose_files(page, read_probe("001/left"), read_probe("001/right"))
    expect_notice(page, "Match", "Subject 001")
    expect(page.locator(".thumbnail")).to_have_count(2)
    expect(page.locator("table, img.picture")).to_have_count(0)

    page.get_by_label("Add the next images").check()
    choose_files(page, read_probe("002/left"))
    expect_notice(page, "No match")
    choose_files(page, read_probe("002/left"))
    expect_notice(page, "Match", "Subject 002")


def test_identify_attributes_failure_to_bad_input(admin_page):
    page = admin_page
    click_button(page, "Identify")
    expect_notice(page, "No image yet")
    choose_files(page, b"notes")
    expect_notice(page, "Image rejected", "Not a readable image")
    check_layout(page, "identify-rejected")
    choose_files(page, bytes(20_000_000))
    expect_notice(page, "Upload too large", "limit of 2")
    choose_files(page, *[b"notes"] * 11)
    expect_notice(page, "Too many images")
    # As for a dropped directory.
    page.evaluate("() => { File.prototype.arrayBuffer = () => Promise.reject(new DOMException()) }")
    choose_files(page, b"notes")
    expect_notice(page, "The browser cannot read this file", "image-0.png")


def test_verify_checks_the_claimed_subject(admin_page, probe):
    page = admin_page
    open_screen(page, "Verify")
    fill_label(page, "001", "left")
    choose_files(page, probe.read_bytes())
    expect_notice(page, "Match", "Subject 001, left hand")
    fill_label(page, "002", "")
    expect(page.get_by_text("No decision yet")).to_be_visible()
    click_button(page, "Verify")
    expect_notice(page, "No match", "Check the id")
    check_layout(page, "verify")


def test_camera_enrols_and_identifies_a_burst(admin_page, server):
    page = admin_page
    page.set_viewport_size(PHONE_VIEWPORT)
    open_screen(page, "Enrol")
    in_flight_changes = []
    page.on("request", lambda request: request.url.endswith("/assess") and in_flight_changes.append(1))
    page.on("response", lambda response: response.url.endswith("/assess") and in_flight_changes.append(-1))
    track = start_camera(page)
    click_button(page, "Capture")
    expect(page.locator(".thumbnail")).to_have_count(3)
    assert in_flight_changes[:8] == [1, -1] * 4
    fill_label(page, "camera", "left")
    check_layout(page, "enrol-camera")
    click_button(page, "Enrol")
    expect_notice(page, "Enrolled", "Subject camera, left hand")

    open_screen(page, "Identify")
    assert track.evaluate("track => track.readyState") == "ended"
    track = start_camera(page)
    click_button(page, "Capture")
    expect_notice(page, "Match", "Subject camera, left hand")
    check_layout(page, "identify-camera")
    click_button(page, "Stop camera")
    assert track.evaluate("track => track.readyState") == "ended"


def test_denied_camera_is_explained(admin_page):
    admin_page.context.grant_permissions([])
    click_button(admin_page, "Use camera")
    expect_notice(admin_page, "Camera unavailable", "Allow the camera")


def test_enrol_stores_images_and_attributes_as_text(admin_page, server):
    page = admin_page
    open_screen(page, "Enrol")
    fill_label(page, HTML_TEXT, "left")
    click_button(page, "Add attribute")
    page.get_by_label("Attribute name").fill("note")
    page.get_by_label("Attribute value").fill(HTML_TEXT)
    choose_files(page, generate_png(0), generate_png(0, 2), b"notes")
    expect(page.locator(".thumbnail.error")).to_contain_text("Not a readable image")
    click_button(page, "Enrol")
    expect_notice(page, "Image rejected: nothing was enrolled")
    check_layout(page, "enrol-rejected")

    click_button(page, "Remove image-2.png")
    click_button(page, "Enrol")
    expect_notice(page, "Enrolled", f"{HTML_TEXT}, left hand: 2 templates added")
    expect(page.get_by_label("Subject id")).to_have_value("")
    check_layout(page, "enrol")
    click_button(page, "Enrol the other hand")
    choose_files(page, generate_png(1))
    click_button(page, "Enrol")
    expect_notice(page, "Enrolled", "right hand: 1 template added")

    click_button(page, "Open subject")
    expect(page.get_by_role("heading", level=1)).to_contain_text(HTML_TEXT)
    expect(page.get_by_role("definition")).to_have_text(HTML_TEXT)
    expect(page.get_by_role("img", name="Vein graph")).to_have_count(3)
    check_layout(page, "subject-long-id")
    open_screen(page, "Subjects")
    expect(page.get_by_role("table")).to_be_visible()
    check_layout(page, "subjects")


def test_enrol_replaces_templates_after_confirmation(admin_page, server):
    page = admin_page
    for sample in 1, 2:
        enrol_palm(server, 2, "replaced", sample).raise_for_status()
    open_screen(page, "Enrol")
    fill_label(page, "replaced", "left")
    choose_files(page, generate_png(2, 3))
    page.get_by_label("Replace this palm's older templates").check()
    click_button(page, "Enrol")
    click_button(page.get_by_role("dialog"), "Replace")
    expect_notice(page, "Enrolled")
    assert list_hands(server, "replaced") == ["left"]


def test_subject_list_keeps_its_page_on_return(admin_page, server):
    page = admin_page
    # A smaller page than the console's spares the test from enrolling as many subjects.
    page.route(
        "**/subjects?*", lambda route: route.continue_(url=route.request.url.replace("limit=25", "limit=2"))
    )
    open_screen(page, "Subjects")
    subject_buttons = page.get_by_role("table").get_by_role("button")
    expect(subject_buttons).to_have_text(["001", "002"])
    click_button(page, "Next")
    click_button(page, "003")
    expect(page.get_by_role("img", name="Vein graph")).to_have_count(4)
    assert "003" not in page.url.removeprefix(server.url)
    check_layout(page, "subject")
    page.go_back()
    expect(subject_buttons).to_have_text(["003", "004"])
    click_button(page, "Previous")
    expect(subject_buttons).to_have_text(["001", "002"])
    page.get_by_label("Search by id").fill("nobody")
    click_button(page, "Search")
    expect(page.get_by_text("No subject found")).to_be_visible()


def test_subject_is_edited_and_deleted_after_confirmation(admin_page, server):
    page = admin_page
    for sample in 1, 2:
        enrol_palm(server, 4, "edited", sample).raise_for_status()
    server.admin.patch("/subjects/edited", json={"attributes": {"floor": 3, "site": "north", "team": "a"}})
    open_subject(page, "edited")
    click_button(page, "Edit attributes")
    page.get_by_role("group", name="site").get_by_label("Attribute value").fill("south")
    click_button(page.get_by_role("group", name="team"), "Remove")
    check_layout(page, "subject-editor")
    click_button(page, "Save")
    expect_notice(page, "Attributes saved")
    assert server.admin.get("/subjects/edited").json()["attributes"] == {"floor": 3, "site": "south"}

    click_button(page, "Delete subject")
    expect(page.get_by_role("button", name="Cancel")).to_be_focused()
    check_layout(page, "confirmation")
    page.keyboard.press("Escape")
    click_button(page.get_by_role("figure").first, "Delete template")
    click_button(page.get_by_role("dialog"), "Delete")
    expect_notice(page, "1 template deleted")
    assert list_hands(server, "edited") == ["left"]
    click_button(page, "Delete subject")
    click_button(page.get_by_role("dialog"), "Delete")
    expect(page.get_by_role("heading", level=1)).to_have_text("Subjects")
    assert list_hands(server, "edited") == []


def test_read_key_cannot_edit_a_subject(page, server):
    sign_in(page, create_key(server, "read")["secret"])
    open_subject(page, "001")
    expect(page.get_by_role("img", name="Vein graph")).to_have_count(4)
    expect(page.get_by_role("main").get_by_role("button")).to_have_text(["← All subjects"])


def test_held_back_capture_is_reviewed_and_moved(admin_page, server):
    page = admin_page
    enrol_palm(server, 6, "owner").raise_for_status()
    open_screen(page, "Enrol")
    fill_label(page, "mistyped", "left")
    choose_files(page, generate_png(6, 2))
    click_button(page, "Enrol")
    expect_notice(page, "Held back: nothing was enrolled", "another subject")
    check_layout(page, "enrol-held-back")
    click_button(page, "Review conflict")
    expect(page.get_by_role("figure")).to_contain_text(["mistyped", "owner"])
    check_layout(page, "conflict")
    page.go_back()
    open_screen(page, "Conflicts")
    expect(page.get_by_role("table")).to_be_visible()
    check_layout(page, "conflicts")

    open_conflict(page, "mistyped")
    click_button(page, "Move")
    expect(page.get_by_label("Subject id")).to_have_value("owner")
    check_layout(page, "conflict-move")
    page.get_by_label("Subject id").fill("001")
    click_button(page.get_by_role("dialog"), "Move")
    expect_notice(page, "That label conflicts too: nothing was changed")
    click_button(page, "Move")
    click_button(page.get_by_role("dialog"), "Move")
    expect_notice(page, "Conflict resolved")
    assert list_hands(server, "owner") == ["left", "left"]


@pytest.mark.parametrize(
    ("palm_index", "action", "expected_template_counts"),
    [
        (8, "Enrol as labelled", [1, 1]),
        (10, "Merge", [2, 0]),
        (12, "Discard", [1, 0]),
        (14, "Different people", [1, 1]),
    ],
)
def test_review_key_resolves_conflict(page, server, palm_index, action, expected_template_counts):
    subjects = [f"first-{palm_index}", f"second-{palm_index}"]
    enrol_palm(server, palm_index, subjects[0]).raise_for_status()
    assert enrol_palm(server, palm_index, subjects[1], sample=2).status_code == 409
    sign_in(page, create_key(server, "review")["secret"])
    open_conflict(page, subjects[1])
    click_button(page, action)
    click_button(page.get_by_role("dialog"), action)
    expect_notice(page, "Conflict resolved")
    assert [len(list_hands(server, subject)) for subject in subjects] == expected_template_counts


def test_dedupe_finding_is_discarded(admin_page, server):
    page = admin_page
    for sample, subject in enumerate(["original", "forced"], 1):
        enrol_palm(server, 16, subject, sample, force=True).raise_for_status()
    with Store.open(server.store_directory) as store:
        store.dedupe()
    open_conflict(page, "forced")
    expect(page.get_by_role("figure")).to_contain_text(["First template", "Second template"])
    expect(page.get_by_role("button", name="Enrol as labelled")).to_have_count(0)
    is_forced_first = "forced" in page.get_by_role("figure").first.inner_text()
    click_button(page, "Discard")
    click_button(page.get_by_role("dialog"), "Discard")
    expect_notice(page, "Conflict resolved")
    assert list_hands(server, "forced" if is_forced_first else "original") == []
    assert list_hands(server, "original" if is_forced_first else "forced") == ["left"]


def test_query_runs_with_parameters(admin_page, server):
    page = admin_page
    open_screen(page, "Queries")
    query_select = page.get_by_role("combobox", name="Query")
    query_select.select_option("edge-slopes")
    page.get_by_label("Width").fill("90")
    click_button(page, "Run query")
    rows = server.admin.get("/queries/edge-slopes", params={"width": 90}).json()["rows"]
    expect(page.locator("td:nth-child(3)")).to_have_text([f"{row['edges']:,}" for row in rows])
    check_layout(page, "query")
    query_select.select_option("graph-statistics")
    click_button(page, "Run query")
    expect(page.get_by_role("columnheader", name="Edges per vertex")).to_be_visible()
    check_layout(page, "query-wide")


def test_status_shows_counts_and_recovers_from_lost_connection(admin_page, server):
    page = admin_page
    page.route("**/info?*", lambda route: route.abort(), times=1)
    open_screen(page, "Status")
    expect_notice(page, "No connection")
    click_button(page, "Try again")
    expect_notice(page, "The service is healthy")
    template_count = server.admin.get("/info").json()["templates"]
    expect(page.locator(".statistics")).to_contain_text(f"Templates{template_count}")
    expect(page.get_by_text("No sensor pattern was found")).to_be_visible()
    check_layout(page, "status")


def test_status_shows_failed_checks_and_sensor_warnings(admin_page):
    page = admin_page
    # These responses are substituted, since their causes would affect the other tests' store.
    health = {"detail": "Unhealthy.", "code": "unhealthy", "failed_checks": ["disk"]}
    pattern = {"kind": "mark", "palms": 9, "sample_size": 64, "message": "9 of 64 palms share a mark."}
    page.route("**/health?*", lambda route: route.fulfill(status=503, json=health))
    page.route("**/sensor-patterns?*", lambda route: route.fulfill(json=[pattern]))
    open_screen(page, "Status")
    expect_notice(page, "The service is unhealthy", "Free some space")
    expect_notice(page, "Sensor mark", pattern["message"])
    check_layout(page, "status-warnings")


def test_swagger_ui_uploads_image(page, server, probe):
    page.get_by_role("link", name="API docs").click()
    page.get_by_role("button", name="Authorize", exact=True).click()
    page.locator(".modal-ux input").fill(server.read_token("decision"))  # gets 403 if Swagger UI adds a field
    page.locator(".modal-ux button.authorize").click()
    page.locator(".modal-ux button.btn-done").click()
    page.locator("[data-path='/identify']").click()
    page.get_by_role("button", name="Try it out").click()
    page.set_input_files("input[type=file]", probe)
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text('"subject": "001"')

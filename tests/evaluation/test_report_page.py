"""report.html, in the Chromium on PATH: `pytest -m browser`."""

import pytest
from playwright.sync_api import expect

from graphstore import evaluate

from support.browser import PHONE_VIEWPORT, check_layout, launch_chromium

pytestmark = pytest.mark.browser

HTML_SUBJECT_ID = "<i>" + "x" * 80


def test_report_is_readable_on_a_phone(write_manifest, tmp_path):
    def rename_subjects(rows):
        for row in rows:
            row["subject"] = HTML_SUBJECT_ID + row["subject"]

    # The paper profile has misses, without which there is no error-against-rejection curve.
    evaluate(write_manifest(sample_count=3, edit_rows=rename_subjects), tmp_path / "out", profile="paper")
    with launch_chromium() as browser:
        page = browser.new_page(viewport=PHONE_VIEWPORT)
        page.goto((tmp_path / "out/report.html").as_uri())
        check_layout(page, "report")

        def get_min_width(selector):
            return min(page.locator(selector).evaluate_all("images => images.map(image => image.width)"))

        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        expect(page.get_by_role("img", name="Error against rejection")).to_be_visible()
        expect(page.get_by_role("heading", name="Both hands")).to_be_visible()
        assert get_min_width(".charts img") >= 340
        assert get_min_width(".pair img") >= 160
        expect(page.locator(".pair figcaption").first).to_contain_text(f"Subject {HTML_SUBJECT_ID}")
        expect(page.locator(".pair figcaption").first).to_contain_text("hand, session 2, sample")

"""The Chromium on PATH, its fake camera, and checks of a page's layout."""

import os
import shutil
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

PHONE_VIEWPORT = {"width": 390, "height": 844}
DESKTOP_VIEWPORT = {"width": 1280, "height": 800}


@contextmanager
def launch_chromium(*arguments):
    chromium = shutil.which("chromium")
    assert chromium, "These tests need `chromium` on PATH."
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=chromium, args=["--disable-gpu", "--disable-quic", *arguments]
        )


def create_fake_camera(path, frames):
    """Write the uint8 grey `frames` as a video. Return the arguments that make it Chromium's camera."""
    height, width = frames[0].shape
    neutral_chroma = bytes([128]) * (width * height // 2)
    with path.open("wb") as file:
        file.write(f"YUV4MPEG2 W{width} H{height} F5:1 Ip A1:1 C420jpeg\n".encode())
        for frame in frames:
            file.write(b"FRAME\n" + frame.tobytes() + neutral_chroma)
    return ["--use-fake-device-for-media-stream", f"--use-file-for-fake-video-capture={path}"]


def check_layout(page, name):
    """Assert that `page` needs no horizontal scrolling at either width.

    If the variable SCREENSHOT_DIRECTORY is set, save a screenshot of each width there.
    """
    original_viewport = page.viewport_size
    for viewport in PHONE_VIEWPORT, DESKTOP_VIEWPORT:
        page.set_viewport_size(viewport)
        if directory := os.environ.get("SCREENSHOT_DIRECTORY"):
            page.screenshot(path=Path(directory, f"{name}-{viewport['width']}.png"), full_page=True)
        assert page.evaluate("document.documentElement.scrollWidth") <= viewport["width"]
    page.set_viewport_size(original_viewport)

"""The download and the cache of Neo4j's jars."""

import base64
import hashlib
import logging
import stat
import subprocess
import sys
import tempfile
import threading
import time
import traceback
from contextlib import ExitStack
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from graphstore.errors import StoreUnavailable
from graphstore.storage.local_server.jars import MAX_HTTP_ATTEMPT_COUNT, get_classpath
from graphstore.storage.local_server.maven_repository import REPOSITORY_VARIABLE

JAR_CONTENT = b"the content of a jar"
JAR_PATH = "org/example/core/1.0/core-1.0-linux.jar"


@pytest.fixture
def lock_file(tmp_path):
    path = tmp_path / "test.lock"
    path.write_text(
        f"org.example:core:1.0:linux {len(JAR_CONTENT)} {hashlib.sha256(JAR_CONTENT).hexdigest()}\n"
    )
    return path


@pytest.fixture(autouse=True)
def repository_jar(tmp_path, monkeypatch):
    """The jar in a repository directory. The home, cache and temporary directories are the test's own."""
    path = tmp_path / "repository" / JAR_PATH
    path.parent.mkdir(parents=True)
    path.write_bytes(JAR_CONTENT)
    (tmp_path / "temp").mkdir()
    monkeypatch.setenv(REPOSITORY_VARIABLE, str(tmp_path / "repository"))
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temp"))
    return path


@pytest.fixture
def unwritable_home(tmp_path):
    """A file in place of the home directory, which unlike permissions also stops root."""
    (tmp_path / "home").touch()


def test_jar_is_cached_under_lock_file_hash(lock_file, tmp_path, capfd):
    [path] = get_classpath(lock_file)
    assert path.read_bytes() == JAR_CONTENT
    assert path.is_relative_to(tmp_path / "home")
    lock_hash = hashlib.sha256(lock_file.read_bytes()).hexdigest()[:12]
    assert path.parts[-3:] == ("graphstore", f"neo4j-{lock_hash}", "core-1.0-linux.jar")
    assert stat.S_IMODE(path.stat().st_mode) == 0o644
    assert capfd.readouterr() == ("", "")


def test_jar_with_wrong_checksum_is_not_kept(lock_file, repository_jar, tmp_path):
    repository_jar.write_bytes(JAR_CONTENT[:-1] + b"!")
    with pytest.raises(StoreUnavailable, match=r"core-1\.0-linux\.jar.* does not match"):
        get_classpath(lock_file)
    assert {path.name for path in (tmp_path / "home").rglob("neo4j-*/*")} <= {"download.lock"}


def test_corrupt_cached_jar_is_replaced(lock_file):
    [path] = get_classpath(lock_file)
    path.write_bytes(b"corrupt")
    assert get_classpath(lock_file) == [path]
    assert path.read_bytes() == JAR_CONTENT


def test_complete_cache_is_only_read(lock_file, repository_jar):
    [path] = get_classpath(lock_file)
    repository_jar.unlink()
    (path.parent / "download.lock").unlink(missing_ok=True)
    path.parent.chmod(0o555)
    modification_time = path.parent.stat().st_mtime_ns
    assert get_classpath(lock_file) == [path]
    assert list(path.parent.iterdir()) == [path]
    assert path.parent.stat().st_mtime_ns == modification_time


@pytest.mark.usefixtures("unwritable_home")
def test_unwritable_cache_falls_back_to_private_directory(lock_file, repository_jar, tmp_path):
    [path] = get_classpath(lock_file)
    assert path.read_bytes() == JAR_CONTENT
    assert path.parent.parent == tmp_path / "temp"
    assert stat.S_IMODE(path.parent.stat().st_mode) == 0o700
    repository_jar.unlink()
    assert get_classpath(lock_file) == [path]


@pytest.mark.usefixtures("unwritable_home")
def test_world_writable_fallback_directory_is_rejected(lock_file):
    [path] = get_classpath(lock_file)
    path.parent.chmod(0o777)
    with pytest.raises(StoreUnavailable, match="not a directory private to this user"):
        get_classpath(lock_file)


@pytest.mark.usefixtures("unwritable_home")
def test_symlinked_fallback_directory_is_rejected(lock_file, tmp_path):
    [path] = get_classpath(lock_file)
    path.parent.symlink_to(path.parent.rename(tmp_path / "target"))
    with pytest.raises(StoreUnavailable, match="not a directory private to this user"):
        get_classpath(lock_file)


def test_complete_cache_needs_no_download_library(lock_file):
    get_classpath(lock_file)
    script = (
        "import pathlib, sys; from graphstore.storage.local_server.jars import get_classpath; "
        "get_classpath(pathlib.Path(sys.argv[1])); print(sorted({'pooch', 'jgo'} & sys.modules.keys()))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, lock_file], text=True) == "[]\n"


@pytest.fixture
def start_mirror(monkeypatch):
    """A function that serves `respond(request) -> (status, headers)`, and returns the server."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def start(respond, login=""):
        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                server.authorizations.append(self.headers["Authorization"])
                status, headers = respond(self)
                self.send_response(status)
                for name, value in headers.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(JAR_CONTENT if self.path.endswith(JAR_PATH) else b"")

            def log_message(self, *arguments):
                pass

        server = stack.enter_context(HTTPServer(("127.0.0.1", 0), Handler))
        server.authorizations = []
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        stack.callback(server.shutdown)
        monkeypatch.setenv(REPOSITORY_VARIABLE, f"http://{login}127.0.0.1:{server.server_port}/maven/")
        return server

    with ExitStack() as stack:
        yield start


@pytest.mark.parametrize(("status", "as_date"), [(429, False), (503, True)])
def test_retry_waits_for_retry_after(lock_file, start_mirror, status, as_date):
    ready_times = []

    def respond(request):
        if ready_times:
            return (200 if time.time() >= ready_times[0] else 400), {}
        ready_times.append(int(time.time()) + 2)
        return status, {"Retry-After": formatdate(ready_times[0], usegmt=True) if as_date else "2"}

    start_mirror(respond)
    assert get_classpath(lock_file)[0].read_bytes() == JAR_CONTENT


def test_long_retry_after_fails_without_retry(lock_file, start_mirror):
    server = start_mirror(lambda request: (429, {"Retry-After": "86400"}))
    with pytest.raises(StoreUnavailable, match=r"429.* retry after 86400 s"):
        get_classpath(lock_file)
    assert len(server.authorizations) == 1


def test_retries_are_bounded_and_back_off(lock_file, start_mirror, monkeypatch):
    delays = []
    monkeypatch.setattr(time, "sleep", delays.append)
    server = start_mirror(lambda request: (429, {"Retry-After": "invalid"}))
    with pytest.raises(StoreUnavailable, match="429"):
        get_classpath(lock_file)
    assert len(server.authorizations) == MAX_HTTP_ATTEMPT_COUNT
    assert delays == [0.5, 1, 2, 4]


@pytest.mark.parametrize(
    ("login", "credentials"),
    [("ann:p%40ss%2F%C3%A9@", "ann:p@ss/é"), ("ann:p@s:s#?[@", "ann:p@s:s#?["), ("token@", "token:")],
)
def test_login_in_url_is_sent(lock_file, start_mirror, login, credentials):
    server = start_mirror(lambda request: (200, {}), login)
    assert get_classpath(lock_file)[0].read_bytes() == JAR_CONTENT
    assert server.authorizations == [f"Basic {base64.b64encode(credentials.encode()).decode()}"]


def test_login_follows_redirect_within_origin_only(lock_file, start_mirror):
    other_server = start_mirror(lambda request: (200, {}))

    def respond(request):
        if request.path.startswith("/maven/"):
            return 302, {"Location": f"/moved/{JAR_PATH}"}
        return 302, {"Location": f"http://127.0.0.1:{other_server.server_port}/{JAR_PATH}"}

    server = start_mirror(respond, "ann:secret@")
    assert get_classpath(lock_file)[0].read_bytes() == JAR_CONTENT
    assert server.authorizations == ["Basic YW5uOnNlY3JldA=="] * 2
    assert other_server.authorizations == [None]


@pytest.mark.parametrize(
    ("location", "message"),
    [
        ("http://ann:hunter2@{address}/maven", "401.* valid login"),
        ("http://ann:hunter2#[@{address}/maven", "401"),
        ("http://ann:hunter2@{address}/with space", "control characters"),
        ("http://ann:hunter2/hunter2@{address}/maven", "%2F"),
        ("htp://ann:hunter2@{address}/maven", "neither"),
        ("ann:hunter2@{address}/maven", "neither"),
    ],
)
def test_password_is_never_disclosed(lock_file, start_mirror, monkeypatch, caplog, capfd, location, message):
    server = start_mirror(lambda request: (401, {}))
    monkeypatch.setenv(REPOSITORY_VARIABLE, location.format(address=f"127.0.0.1:{server.server_port}"))
    monkeypatch.setattr(time, "sleep", lambda seconds: None)
    with caplog.at_level(logging.DEBUG), pytest.raises(StoreUnavailable, match=message) as error_info:
        get_classpath(lock_file)

    outputs = [caplog.text, *capfd.readouterr()]
    error = error_info.value
    while error:
        outputs += [*traceback.format_exception(error), repr(vars(error))]
        error = error.__cause__ or error.__context__
    assert "hunter2" not in "".join(outputs)

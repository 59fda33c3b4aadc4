"""Searches continue while every write to a file fails."""

import json
import resource

from support.http_server import start_server


def test_searches_continue_when_file_writes_fail(populated_store, probe):
    with start_server(populated_store.directory) as server:
        original_limits = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
        audit_log_path = populated_store.audit_log.path
        # This also fails writes to the server's stderr, which is a file.
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (0, original_limits[1]))

        # The server must also update its index for changes made by another process.
        populated_store.enrol(probe, "001", "left")
        original_log = audit_log_path.read_bytes()
        large_upload = probe.read_bytes() + bytes(2_000_000)  # Starlette would spool this to a file
        for response in (
            server.decision.post_image("/identify", probe),
            server.decision.post_image("/verify", probe, subject="001"),
            server.admin.post_image("/identify", large_upload, picture=True),
        ):
            assert response.json().get("decision") == "match", response.text
        unhealthy = server.create_client().get("/health")
        assert (unhealthy.status_code, unhealthy.json()["failed_checks"]) == (503, ["audit_log"])
        assert audit_log_path.read_bytes() == original_log

        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, original_limits)
        assert server.create_client().get("/health").status_code == 200
        server.decision.post_image("/identify", probe)
        assert json.loads(audit_log_path.read_bytes().removeprefix(original_log))["action"] == "identify"

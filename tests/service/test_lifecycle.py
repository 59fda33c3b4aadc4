"""A server's lifecycle: erasure, shutdown, and sharing a database with another server."""

import signal
from concurrent.futures import ThreadPoolExecutor

from graphstore import Store

from support.files import find_files_containing
from support.http_server import generate_png, start_server
from support.polling import wait_until

# Neo4j bit-packs short ids, so a search for their bytes would miss them.
ERASED_SUBJECT = "Erased-Subject-With-An-Id-Too-Long-For-Short-String-Encoding-0"


def test_server_erases_in_background_while_searches_continue(local_store_directory, probe):
    Store.open(local_store_directory, create=True).close()
    with start_server(local_store_directory, "--erase-after", 1) as server:
        admin = server.admin
        assert admin.post_image("/identify", probe).json()["decision"] == "no_match"
        admin.post_image("/enrol", probe, subject="kept")
        template = admin.post_image("/enrol", generate_png(0), subject=ERASED_SUBJECT).json()["template"]
        assert admin.post_image("/identify", generate_png(0, 2)).json()["match"]["subject"] == ERASED_SUBJECT
        assert {"journal.jsonl"} < set(find_files_containing(local_store_directory, ERASED_SUBJECT))
        assert admin.delete("/templates", params={"subject": ERASED_SUBJECT}).json()["deleted"] == 1

        def is_erased():
            assert admin.post_image("/identify", probe).json()["match"]["subject"] == "kept"
            assert admin.post_image("/identify", generate_png(0)).json()["decision"] == "no_match"
            return not admin.get("/info").json()["pending_erasure"]

        wait_until(is_erased)
        assert find_files_containing(local_store_directory, ERASED_SUBJECT, template) == []
        assert "journal.jsonl" in find_files_containing(local_store_directory, "kept")
        assert admin.post_image("/enrol", generate_png(1), subject="later").status_code == 201


def test_servers_sharing_database_are_consistent(server_uri, tmp_path):
    for name in "ab":
        Store.open(tmp_path / name, create=True, uri=server_uri).close()
    with (
        start_server(tmp_path / "a", "--erase-after", 3600) as first,
        start_server(tmp_path / "b", "--erase-after", 3600, "--fmr", "1%") as second,
        ThreadPoolExecutor(8) as executor,
    ):

        def enrol_and_identify_across_servers(index):
            writer, reader = (first, second) if index % 2 else (second, first)
            assert (
                writer.admin.post_image(
                    "/enrol", generate_png(index), subject=f"{ERASED_SUBJECT}-{index:02}"
                ).status_code
                == 201
            )
            return reader.decision.post_image("/identify", generate_png(index, 2)).json()["match"]["subject"]

        subjects = list(executor.map(enrol_and_identify_across_servers, range(16)))
        assert subjects == [f"{ERASED_SUBJECT}-{index:02}" for index in range(16)]
        assert first.admin.get("/templates").json() == second.admin.get("/templates").json()
        assert (
            second.admin.post_image("/verify", generate_png(0), subject=subjects[0]).json()["threshold"] == 20
        )

        # Concurrent enrolments of one palm under two ids: each server's label check sees the other's write.
        futures = [
            executor.submit(
                server.admin.post_image, "/enrol", generate_png(20, index), subject=f"duplicate-{index}"
            )
            for index, server in enumerate((first, second), 1)
        ]
        assert sorted(future.result().status_code for future in futures) == [201, 409]

        first.admin.delete("/templates", params={"subject": subjects[0]})
        assert second.admin.post_image("/identify", generate_png(0)).json()["decision"] == "no_match"
        assert find_files_containing(first.store_directory, subjects[0]) and find_files_containing(
            second.store_directory, subjects[0]
        )
        # Stopping finishes the erasure, and the other server follows it in its own directory.
        assert first.stop() == 0 and not find_files_containing(first.store_directory, subjects[0])
        wait_until(lambda: not find_files_containing(second.store_directory, subjects[0]))
        assert not second.admin.get("/info").json()["pending_erasure"] and find_files_containing(
            second.store_directory, subjects[2]
        )
        assert (
            second.decision.post_image("/identify", generate_png(1, 2)).json()["match"]["subject"]
            == subjects[1]
        )
        assert second.stop(signal.SIGHUP) == 0

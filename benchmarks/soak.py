"""Seeded fault injection into `ingest`, `delete` and Neo4j, on generated palms.

    python -m benchmarks.soak [--kills 200] [--seed 0]

After each fault, every acknowledged template must be present and intact, and none partially written. Each
interrupted command is rerun to completion, and at the end `check` must find no fault.
"""

import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from pathlib import Path

import neo4j

from graphstore import ServerControl, Store, write_collection

from .harness import CLI_PATH, create_parser, open_temporary_store

# Neo4j is killed less often, since its restart takes seconds.
FAULT_WEIGHTS = {"kill ingest": 50, "Ctrl-C": 36, "kill Neo4j": 9, "kill both": 5}
DELETE_FAULT_FRACTION = 0.4
STARTUP_FAULT_FRACTION = 0.15  # timed from the launch of `ingest`; the others, from its first write
SUBJECTS_PER_INGEST = 64
IMAGES_PER_SUBJECT = 4

# Every writer locks the Store node, so this waits for a commit that a killed process had already sent.
LOCK_STORE_QUERY = "MATCH (s:Store) SET s.soak_lock = true"
CONSISTENCY_QUERY = """
MATCH (t:Template)
WITH collect(t.id) AS template_ids, sum(t.vertex_count) AS vertex_count, sum(t.edge_count) AS edge_count
RETURN template_ids, [
  size(template_ids) - COUNT { (:Subject)-[:HAS_PALM]->(:Palm)-[:HAS_TEMPLATE]->() },
  vertex_count - COUNT { (:Vertex) },
  edge_count - COUNT { ()-[:VEIN]->() }
] AS count_differences
"""


class FaultInjector:
    """Runs commands on `store`, interrupts them, and verifies the store after each."""

    def __init__(self, store: Store, image_directory: Path, seed: int) -> None:
        self.rng = random.Random(seed)
        self.acknowledged_ids: set[str] = set()
        self.fault_counts: Counter[str] = Counter()
        self._store = store
        self._server = ServerControl(store.directory)
        self._image_directory = image_directory
        self._collection_count = 0
        self._unfinished_manifest: Path | None = None

    def run_ingest(self, fault: str | None = None) -> None:
        """Resume the interrupted ingest or start a new one, and inject `fault` unless it is None."""
        if self._unfinished_manifest is None:
            self._collection_count += 1
            directory = self._image_directory / str(self._collection_count)
            self._unfinished_manifest = write_collection(
                directory, SUBJECTS_PER_INGEST, sessions=1, samples=2, seed=self._collection_count
            )
        is_startup_fault = self.rng.random() < STARTUP_FAULT_FRACTION
        delay_seconds = self.rng.uniform(0.2, 2) if is_startup_fault else self.rng.uniform(0, 0.3)
        options = "--subject-prefix", f"{self._collection_count}-", "--format", "jsonl"
        outcomes = []
        with self._start_command("ingest", self._unfinished_manifest, *options) as process:
            timer = threading.Timer(delay_seconds, self._inject_fault, (fault, process))
            if fault and is_startup_fault:
                timer.start()
            for line in process.stdout:
                if not line.endswith("\n"):  # truncated by the fault
                    break
                outcomes.append(json.loads(line))
                if fault and timer.ident is None and outcomes[-1]["status"] == "added":
                    timer.start()
            stderr = process.stderr.read()
        timer.cancel()
        if timer.ident is not None:
            timer.join()

        # The interpreter prints a traceback if SIGINT arrives before `main` runs.
        interrupted_before_main = stderr.endswith("KeyboardInterrupt\n") and ", in main" not in stderr
        assert interrupted_before_main or "Traceback" not in stderr, stderr
        assert process.returncode == 0 or fault not in (None, "kill Neo4j"), stderr
        if process.returncode == 0:
            assert len(outcomes) == IMAGES_PER_SUBJECT * SUBJECTS_PER_INGEST
            self._unfinished_manifest = None
        self._verify_store({outcome["template"] for outcome in outcomes})

    def run_deletes(self, kill_count: int) -> None:
        """Delete subjects until `delete` has been killed `kill_count` times, and verify each erasure."""
        max_seconds = 10.0  # the longest complete delete so far
        while self.fault_counts["kill delete"] < kill_count:
            subject = f"erased-{self.rng.getrandbits(64)}"
            self._store.relabel(next(self._store.entries()).subject, to_subject=subject)
            self.acknowledged_ids -= {metadata.template for metadata in self._store.entries(subject)}
            while True:
                should_kill = self.fault_counts["kill delete"] < kill_count
                timeout = self.rng.uniform(1, 1.3 * max_seconds) if should_kill else None
                start_time = time.perf_counter()
                returncode, stderr = self._run_delete(subject, timeout)
                elapsed_seconds = time.perf_counter() - start_time
                self._verify_store(set())
                if returncode >= 0:
                    break
            max_seconds = max(max_seconds, elapsed_seconds)
            # Exit status 2 is NotFound: the killed command had already finished its erasure.
            assert returncode == 0 or (returncode == 2 and subject in stderr), stderr
            paths = (path for path in self._store.directory.rglob("*") if path.is_file())
            assert not any(subject.encode() in path.read_bytes() for path in paths)

    def _run_delete(self, subject: str, timeout: float | None) -> tuple[int, str]:
        with self._start_command("delete", "--subject", subject, "--yes") as process:
            try:
                process.wait(timeout)
            except subprocess.TimeoutExpired:
                process.kill()
                self.fault_counts["kill delete"] += 1
            stderr = process.stderr.read()
        return process.returncode, stderr

    def _start_command(self, *arguments: str | Path) -> subprocess.Popen[str]:
        command = [CLI_PATH, *arguments, "--store", self._store.directory]
        return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)

    def _inject_fault(self, fault: str, process: subprocess.Popen[str]) -> None:
        if process.poll() is not None:
            return
        self.fault_counts[fault] += 1
        if fault in ("kill Neo4j", "kill both"):
            os.kill(self._server.get_status().pid, signal.SIGKILL)
        if fault != "kill Neo4j":
            process.send_signal(signal.SIGINT if fault == "Ctrl-C" else signal.SIGKILL)

    def _verify_store(self, acknowledged_ids: set[str]) -> None:
        self._store.ping()  # waits for a restarted Neo4j to accept queries
        for template_id in acknowledged_ids - self.acknowledged_ids:
            self._store.template(template_id)  # raises if it is missing or fails its checksum
        self.acknowledged_ids |= acknowledged_ids
        login = self._server.get_login()
        with (
            neo4j.GraphDatabase.driver(login.uri, auth=(login.username, login.password)) as driver,
            driver.session() as session,
            session.begin_transaction() as transaction,
        ):
            transaction.run(LOCK_STORE_QUERY).consume()
            record = transaction.run(CONSISTENCY_QUERY).single()
            transaction.rollback()
        assert record["count_differences"] == [0, 0, 0], "a template is partially written"
        assert self.acknowledged_ids <= set(record["template_ids"]), "an acknowledged template was lost"


def main() -> None:
    """Inject the faults, and print their counts."""
    parser = create_parser(__doc__, reads_datasets=False)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    # A background shell ignores SIGINT, and child processes would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with tempfile.TemporaryDirectory() as image_directory, open_temporary_store() as store:
        injector = FaultInjector(store, Path(image_directory), options.seed)
        fault_counts = injector.fault_counts
        injector.run_ingest()
        # While the store is small, a kill can fall in any step of the erasure.
        injector.run_deletes(round(DELETE_FAULT_FRACTION * options.kills))
        while fault_counts.total() < options.kills:
            [fault] = injector.rng.choices(list(FAULT_WEIGHTS), list(FAULT_WEIGHTS.values()))
            injector.run_ingest(fault)
            print(f"\r{fault_counts.total()} kills", end="", file=sys.stderr)
        injector.run_ingest()
        assert store.info().templates == len(injector.acknowledged_ids)
        faults = store.check()
        assert not faults, faults
    print(file=sys.stderr)
    print(
        f"{fault_counts.total()} kills: "
        + ", ".join(f"{count} {name}" for name, count in fault_counts.items())
    )
    print(f"{len(injector.acknowledged_ids):,} templates acknowledged; none lost or partially written.")


if __name__ == "__main__":
    main()

"""Write tests/compatibility/data/version-N.palms and its counts: `python scripts/archive_fixture.py`.

Run it once for each new archive version. It never overwrites the files of an existing version.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

from graphstore import ServerControl, Store, generate_palm_image

OUTPUT_DIRECTORY = Path(__file__).parent.parent / "tests" / "compatibility" / "data"
COUNTS_QUERY = """
RETURN COUNT { (:Vertex) } AS vertices, COUNT { ()-[:VEIN]->() } AS veins,
  COUNT { (:McsVertex) } AS mcs_vertices, COUNT { ()-[:MCS_EDGE]->() } AS mcs_edges,
  reduce(sum = 0, x IN COLLECT { MATCH (v:Vertex) RETURN v.x } | sum + x) AS x
"""


def export_generated_store(store_directory: Path, archive_path: Path) -> dict[str, float]:
    """Create a store of generated palms, export it to `archive_path`, and return its counts."""
    with Store.open(store_directory, create=True) as store:
        try:
            store.enrol(generate_palm_image(0, 1), "007", "left", session="1")
            store.enrol(generate_palm_image(0, 2), "007", "left", session="2")
            store.enrol(generate_palm_image(1, 1), "007", "right", session="1")
            store.enrol(generate_palm_image(2, 1), '=Zoë "{x}"')
            store.record_mcs()
            store.export(archive_path)
            return store.query(COUNTS_QUERY)[0]
        finally:
            ServerControl(store_directory).stop(kill=True)


def main() -> None:
    """Write the fixture of the archive version that `export` writes."""
    with tempfile.TemporaryDirectory() as directory:
        archive_path = Path(directory) / "backup.palms"
        counts = export_generated_store(Path(directory) / "store", archive_path)
        header = json.loads(archive_path.read_text().splitlines()[0])
        output_path = OUTPUT_DIRECTORY / f"version-{header['version']}.palms"
        if output_path.exists():
            sys.exit(f"{output_path} exists, and the fixture of a released version must not change.")
        shutil.copyfile(archive_path, output_path)
    output_path.with_suffix(".json").write_text(json.dumps(counts) + "\n")


if __name__ == "__main__":
    main()

"""Rewrite graphstore/storage/local_server/neo4j.lock: `python scripts/lock_neo4j.py VERSION`. Needs Maven."""

import hashlib
import subprocess
import sys
import tempfile
from pathlib import Path

LOCK_FILE = Path(__file__).parent.parent / "graphstore" / "storage" / "local_server" / "neo4j.lock"
POM_TEMPLATE = """<project><modelVersion>4.0.0</modelVersion>
<groupId>lock</groupId><artifactId>lock</artifactId><version>1</version>
<dependencies><dependency>
<groupId>org.neo4j</groupId><artifactId>neo4j</artifactId><version>{version}</version>
<exclusions><exclusion><!-- Only the bulk importer reads Parquet. -->
<groupId>blue.strategic.parquet</groupId><artifactId>parquet-floor</artifactId>
</exclusion></exclusions>
</dependency></dependencies></project>"""


def list_dependencies(version: str) -> list[str]:
    """Return each runtime jar of Neo4j `version`, as `group:artifact:jar[:classifier]:version:scope:path`."""
    options = ["-DincludeScope=runtime", "-DoutputAbsoluteArtifactFilename=true", "-DoutputFile=list"]
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "pom.xml").write_text(POM_TEMPLATE.format(version=version))
        subprocess.run(["mvn", "-B", "-q", "-C", "dependency:list", *options], cwd=directory, check=True)
        lines = Path(directory, "list").read_text().splitlines()
    return [line.split()[0] for line in lines if ":jar:" in line]


def format_lock_line(dependency: str) -> str:
    """Return the lock file's line for an element of `list_dependencies`."""
    group, artifact, _type, *classifier, version, _scope, path = dependency.split(":")
    content = Path(path).read_bytes()
    coordinates = ":".join([group, artifact, version, *classifier])
    return f"{coordinates} {len(content)} {hashlib.sha256(content).hexdigest()}\n"


def main(version: str) -> None:
    """Lock the jars of Neo4j `version`."""
    LOCK_FILE.write_text("".join(map(format_lock_line, sorted(list_dependencies(version)))))


if __name__ == "__main__":
    main(sys.argv[1])

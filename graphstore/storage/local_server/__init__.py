"""A Neo4j server that runs inside the store directory."""

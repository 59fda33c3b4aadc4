"""Persistence: the Neo4j connection and repository, the store directory, archives and the audit log."""

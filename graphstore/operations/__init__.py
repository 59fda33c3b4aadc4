"""The use cases of a store, one per module. They contain no Cypher."""

"""Search caches derived from Neo4j: the EigenPalm basis, the FAISS index and the feature file."""

"""Value types: graphs, templates, labels, filters and the template codec."""

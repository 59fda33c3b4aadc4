"""Images, manifests and directory layouts, read as labelled captures."""

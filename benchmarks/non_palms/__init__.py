"""The rejection of pictures that are not palms: its measurement, and the fit of its model."""

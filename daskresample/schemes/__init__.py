"""Which rows each draw uses."""

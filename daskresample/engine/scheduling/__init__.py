"""Which draws run next, where, and how many at a time."""

"""Reads the files that people have: as they were meant, or not at all."""

"""Rows of data, random streams, the plan and its protocols, errors."""

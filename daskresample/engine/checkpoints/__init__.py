"""Stored draws, and the key that names them."""

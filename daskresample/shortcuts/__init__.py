"""Faster evaluators that give the plain numbers, or decline with a reason."""

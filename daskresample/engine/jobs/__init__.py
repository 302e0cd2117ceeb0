"""Calls that run on a cluster by themselves, and outlive their caller."""

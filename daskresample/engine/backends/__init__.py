"""The places where bundles of draws run."""

"""The Dask graph: its tree, what runs in its nodes, and its last step."""

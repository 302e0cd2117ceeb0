"""Models that are fitted on Dask collections from sums over their partitions."""

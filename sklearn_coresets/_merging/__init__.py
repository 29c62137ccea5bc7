"""Merge and reduce: the merge tree and its Dask graph."""

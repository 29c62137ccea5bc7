"""Random subsampling."""

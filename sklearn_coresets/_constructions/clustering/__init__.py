"""Coresets for clustering costs: k-means, k-median, k-center and facility location."""

"""Density-based clusters of a coreset, corrected for the gaps that subsampling opens."""

from typing import Any

import numpy as np
from scipy import sparse
lazy from scipy.sparse.csgraph import connected_components
lazy from sklearn.neighbors import NearestNeighbors

from .._numerics.rows import Array, Matrix, Rows

_ROWS_PER_MEMBER = 64  # Input rows per coreset row that suffice to count the links.
_MIN_LINK_FRACTION = 0.5  # Of the median link's rows. Weaker links cross a density valley.


def merge_linked_clusters(
    labels: Array, members: Matrix, X: Rows, metric_params: dict[str, Any]
) -> Array:
    """Return ``labels`` with the clusters merged between which ``X`` is dense.

    Each input row links its two nearest members. A gap in the coreset that the input
    does not have is crossed by about as many rows as any link within a cluster.
    """
    sample_size = min(len(X), _ROWS_PER_MEMBER * len(labels))
    sample = X[np.random.default_rng(0).choice(len(X), sample_size, replace=False)]
    pairs = NearestNeighbors(**metric_params).fit(members).kneighbors(sample, 2)[1]
    links, counts = np.unique(np.sort(pairs, axis=1), axis=0, return_counts=True)
    links = links[counts >= _MIN_LINK_FRACTION * np.median(counts)]

    # A cluster is one node of the graph, and so is each noise row.
    cluster_count = labels.max() + 1
    nodes = np.where(labels >= 0, labels, cluster_count + np.arange(len(labels)))
    graph = sparse.coo_array((np.ones(len(links)), nodes[links].T), shape=(nodes.max() + 1,) * 2)
    components = connected_components(graph, directed=False)[1]
    # Components are numbered by their first node, so those with a cluster come first.
    is_clustered = components[nodes] <= components[:cluster_count].max(initial=-1)
    return np.where(is_clustered, components[nodes], labels)

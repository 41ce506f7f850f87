"""Chain and cycle graphs over frames, and their edge weights.

A node's edges come from the frame before it, itself and the frame after it. Their weights
depend only on how near the node is to an end, so the graphs of 1 to 5 nodes hold the weights of
every length: a longer graph repeats the middle node.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from intona.runtime.arrays import Floats

LONGEST = 5


@dataclass(frozen=True)
class GraphSettings:
    topology: Literal["chain", "cycle"]
    directed: bool
    propagation: Literal["kipf", "sum", "laplacian"]


def _edges(nodes: int, settings: GraphSettings) -> Floats:
    """[node, from], where `from` is the frame before, the node, the frame after."""
    edges = np.zeros((nodes, 3), np.float32)
    edges[:] = 1, settings.propagation != "laplacian", not settings.directed
    if settings.topology == "chain" or nodes <= 2:
        edges[0, 0] = edges[-1, 2] = 0
    if settings.propagation == "sum":
        return edges
    sources = (np.arange(nodes)[:, None] + [-1, 0, 1]) % nodes
    into, out_of = edges.sum(1, keepdims=True), np.bincount(sources.ravel(), edges.ravel())
    edges /= np.sqrt((into * out_of[sources]).clip(1))
    if settings.propagation == "laplacian":  # Eq. 4: D^-1/2 (D - A) D^-1/2 = I - D^-1/2 A D^-1/2
        return np.array([0, 1, 0], np.float32) - edges
    return edges


def graph_weights(settings: GraphSettings) -> Floats:
    """[nodes - 1, node, from] for the graphs of 1 to `LONGEST` nodes."""
    table = np.zeros((LONGEST, LONGEST, 3), np.float32)
    for nodes in range(1, LONGEST + 1):
        table[nodes - 1, :nodes] = _edges(nodes, settings)
    return table

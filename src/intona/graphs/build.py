"""Chain and cycle graphs over frames, and their edge weights, built with DGL.

A node's edges come from the frame before it, itself and the frame after it. Their weights
depend only on how near the node is to an end, so the graphs of 1 to 5 nodes hold the weights of
every length: a longer graph repeats the middle node.
"""

import os
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from intona.runtime.arrays import Floats
from intona.runtime.errors import IntonaError
from intona.runtime.keys import code_key, digest
from intona.runtime.storage import cache_root, read_entry, write_arrays

LONGEST = 5


@dataclass(frozen=True)
class GraphSettings:
    topology: Literal["chain", "cycle"]
    directed: bool
    propagation: Literal["kipf", "sum", "laplacian"]


def _dgl() -> Any:
    os.environ["DGLBACKEND"] = "pytorch"
    try:
        import dgl
    except ImportError:
        raise IntonaError(
            "gcn and gcn_bilstm build their graphs with DGL 1.1, which needs Python 3.11. "
            "Install Intona under Python 3.11, as `make setup` does, or choose other models (and "
            "other fusion.members)."
        ) from None
    return dgl


def frame_graph(nodes: int, settings: GraphSettings) -> Any:
    """A DGL graph with self-loops, whose edge data `weight` is the propagation matrix."""
    dgl = _dgl()
    import torch

    closed = settings.topology == "cycle" and nodes > 2
    sources = torch.arange(nodes if closed else nodes - 1)
    graph = dgl.graph((sources, (sources + 1) % nodes), num_nodes=nodes)
    if not settings.directed:
        graph = dgl.add_reverse_edges(graph)
    if settings.propagation != "laplacian":
        graph = dgl.add_self_loop(graph)
    weight = torch.ones(graph.num_edges())
    if settings.propagation != "sum" and graph.num_edges():
        weight = dgl.nn.EdgeWeightNorm("both")(graph, weight)
    if settings.propagation == "laplacian":  # Eq. 4: D^-1/2 (D - A) D^-1/2 = I - D^-1/2 A D^-1/2
        graph, weight = dgl.add_self_loop(graph), torch.cat([-weight, torch.ones(nodes)])
    graph.edata["weight"] = weight
    return graph


def build_weights(settings: GraphSettings) -> Floats:
    """[nodes - 1, node, from], where `from` is the frame before, the node, the frame after."""
    table = np.zeros((LONGEST, LONGEST, 3), np.float32)
    for nodes in range(1, LONGEST + 1):
        graph = frame_graph(nodes, settings)
        sources, targets = (ends.numpy() for ends in graph.edges())
        offset = sources - targets
        offset = np.where(np.abs(offset) > 1, -np.sign(offset), offset)  # The cycle's last edge.
        table[nodes - 1, targets, offset + 1] = graph.edata["weight"].numpy()
    return table


def graph_weights(settings: GraphSettings) -> Floats:
    """`build_weights`, cached: importing DGL and torch takes seconds."""
    path = cache_root() / "graphs" / digest(settings, code_key(__name__))
    if (entry := read_entry(path)) is None:
        write_arrays(path, entry := {"weights": build_weights(settings)})
    return entry["weights"]

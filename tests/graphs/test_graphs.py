import itertools

import numpy as np
import pytest
import torch

from intona.graphs.build import GraphSettings, graph_weights
from intona.models.networks.graph_layers import FrameGraphs, GraphLayer
from intona.models.networks.layers import frame_mask

LENGTHS = [1, 2, 3, 4, 5, 6, 11]
SHAPES = list(itertools.product(["chain", "cycle"], [False, True]))


def dense(nodes, settings):
    """The propagation matrix [to, from], from the formulas alone."""
    adjacency = np.eye(nodes, k=-1)
    if settings.topology == "cycle" and nodes > 2:
        adjacency[0, -1] = 1
    if not settings.directed:
        adjacency += adjacency.T
    if settings.propagation != "laplacian":
        adjacency += np.eye(nodes)
    if settings.propagation == "sum":
        return adjacency
    into, out_of = (np.diag(np.maximum(adjacency.sum(axis), 1) ** -0.5) for axis in (1, 0))
    if settings.propagation == "kipf":
        return into @ adjacency @ out_of
    if not settings.directed and nodes > 1:
        return into @ (np.diag(adjacency.sum(1)) - adjacency) @ into  # Eq. 4, as printed.
    return np.eye(nodes) - into @ adjacency @ out_of


def run_layer(settings):
    torch.manual_seed(0)
    layer, x = GraphLayer(3, 4), torch.randn(len(LENGTHS), 12, 3, requires_grad=True)
    graphs = FrameGraphs(torch.tensor(graph_weights(settings)), torch.tensor(LENGTHS), 12)
    y = layer(x.flatten(0, 1), graphs).view(len(LENGTHS), 12, 4)
    return layer, x, y * frame_mask(y, torch.tensor(LENGTHS))


@pytest.mark.parametrize("propagation", ["laplacian", "kipf", "sum"])
@pytest.mark.parametrize(("topology", "directed"), SHAPES)
def test_the_layer_and_its_gradient_equal_the_dense_form(topology, directed, propagation):
    settings = GraphSettings(topology, directed, propagation)
    layer, x, ours = run_layer(settings)
    expected = torch.zeros_like(ours)
    for i, nodes in enumerate(LENGTHS):
        matrix = torch.tensor(dense(nodes, settings), dtype=torch.float32)
        expected[i, :nodes] = layer.linear(matrix @ x[i, :nodes]).relu()
    torch.testing.assert_close(ours, expected)
    inputs = [x, *layer.parameters()]
    gradients = [torch.autograd.grad(y.square().sum(), inputs) for y in (ours, expected)]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)

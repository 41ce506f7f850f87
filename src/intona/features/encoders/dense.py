"""A frozen linear layer, as fast as the device allows."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from intona.features.encoders import int8
from intona.runtime.onnx_graph import Graph, free_threads, session

Dense = Callable[[Tensor], Tensor]
Linear = Callable[[Tensor, Tensor | None], Dense]  # Makes one from its weight and bias.


def dense(weight: Tensor, bias: Tensor | None) -> Dense:
    if weight.device.type == "cpu" and torch.backends.mkldnn.is_available():  # type: ignore[no-untyped-call]
        # Packed once into oneDNN's layout; a plain call repacks the weights for every clip.
        packed = torch.ops.mkldnn._reorder_linear_weight(weight, 128)
        return lambda x: torch.ops.mkldnn._linear_pointwise(x, packed, bias, "none", [], "")
    return lambda x: F.linear(x, weight, bias)


def dense_in_int8(weight: Tensor, bias: Tensor | None) -> Dense:
    """For float32 rows on the CPU."""
    graph, (outputs, inputs) = Graph(), weight.shape
    graph.name(
        int8.product(graph, "x", weight.numpy(), None if bias is None else bias.numpy()), "y"
    )
    model = graph.model({"x": ["rows", inputs]}, {"y": ["rows", outputs]})
    run = session(model.SerializeToString(), free_threads(), own_memory=False).run
    return lambda x: torch.from_numpy(run(None, {"x": x.numpy()})[0])

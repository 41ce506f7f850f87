"""Writing an ONNX graph as Python calls, and running one."""

import itertools
import os
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from intona.runtime.storage import cache_root, remembered

if TYPE_CHECKING:
    from onnx import ModelProto, NodeProto, TensorProto

OPSET, _IR_VERSION = 20, 9  # The first with Gelu. ONNX Runtime reads them from 1.18 on.
FLOAT, INT64 = 1, 7  # The numbers of ONNX's types, for Cast.
_MOST_THREADS = 8  # A clip's matrices are small.
Value = str  # The name of a tensor in the graph.
Shapes = Mapping[Value, list[int | str]]  # Of float32 tensors. A name stands for any length.


class Graph:
    """`graph.MatMul(x, weights)` adds that operator and returns its output.

    An input that is not a Value becomes a constant, in float32 or int64 if it is a Python number
    or a list of them. Keywords are the operator's attributes.
    """

    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self._names = (f"v{number}" for number in itertools.count())

    def value(self, given: Any) -> Value:
        if isinstance(given, Value):
            return given
        array = np.asarray(given)
        return self._stored(array.astype(np.float32) if array.dtype == float else array)

    def _stored(self, array: NDArray[Any]) -> Value:
        from onnx import numpy_helper

        self.constants.append(numpy_helper.from_array(array, next(self._names)))
        return self.constants[-1].name

    def several(self, count: int, operator: str, *inputs: Any, **attributes: Any) -> list[Value]:
        """For an operator with more than one output."""
        from onnx import helper

        outputs = list(itertools.islice(self._names, count))
        names = [self.value(each) for each in inputs]
        self.nodes.append(helper.make_node(operator, names, outputs, **attributes))
        return outputs

    def __getattr__(self, operator: str) -> Callable[..., Value]:
        return lambda *inputs, **attributes: self.several(1, operator, *inputs, **attributes)[0]

    def name(self, value: Value, name: str) -> None:
        """Give an output its public name."""
        self.Identity(value)
        self.nodes[-1].output[0] = name

    def model(self, inputs: Shapes, outputs: Shapes) -> ModelProto:
        from onnx import helper

        ends = (
            [helper.make_tensor_value_info(k, FLOAT, v) for k, v in shapes.items()]
            for shapes in (inputs, outputs)
        )
        graph = helper.make_graph(self.nodes, "intona", next(ends), next(ends), self.constants)
        opsets = [helper.make_opsetid("", OPSET)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION)


def free_threads() -> int:
    """One within a job or under OMP_NUM_THREADS=1, and otherwise this process's cores."""
    alone = os.environ.get("OMP_NUM_THREADS") == "1"
    return 1 if alone else min(os.process_cpu_count() or 1, _MOST_THREADS)


def session(model: bytes, threads: int = 1, own_memory: bool = True) -> Any:
    """With `own_memory`, it keeps what its largest call took."""
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.inter_op_num_threads = threads, 1
    options.add_session_config_entry("session.force_spinning_stop", "1")  # Between calls.
    options.enable_cpu_mem_arena = own_memory
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])


def cached_session(key: str, serialised: Callable[[], bytes], threads: int = 1) -> Any:
    """Writing a graph takes longer than a prediction, so it is kept in the cache."""
    path = cache_root() / "graphs" / f"{key}.npz"
    entry = remembered(path, lambda: {"model": np.frombuffer(serialised(), np.uint8)})
    return session(entry["model"].tobytes(), threads)

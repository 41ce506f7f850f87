"""ONNX operators in NumPy's notation, with branches and loops.

Arithmetic keeps the type of its tensor, as NumPy's does with a Python number, and nothing is
promoted: two tensors must have one type. Dividing integers rounds towards zero.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import GraphProto, NodeProto, ValueInfoProto, helper

from intona.runtime.keys import digest
from intona.runtime.onnx_graph import Graph, Value

_END = np.iinfo(np.int64).max


def _operator(name: str, flipped: bool = False, dtype: Any = None) -> Callable[..., Tensor]:
    def apply(self: Tensor, *others: Any) -> Tensor:
        first, *rest = [self, *map(self.like, others)][:: -1 if flipped else 1]
        return first.op(name, *rest, dtype=dtype)

    return apply


def _reduction(name: str) -> Callable[..., Tensor]:
    def apply(self: Tensor, axis: int | None = None) -> Tensor:
        return self.op(name, *([] if axis is None else [[axis]]), keepdims=0)

    return apply


@dataclass(frozen=True, eq=False)
class Tensor:
    program: Program
    name: Value
    dtype: np.dtype[Any]

    def op(self, operator: str, *others: Any, dtype: Any = None, **attributes: Any) -> Tensor:
        """Any operator with this as its first input, and by default with its type."""
        (name,) = self.program.several(1, operator, self, *others, **attributes)
        return Tensor(self.program, name, np.dtype(self.dtype if dtype is None else dtype))

    def like(self, given: Any, dtype: Any = None) -> Tensor:
        """A constant of this tensor's type, unless it is a tensor already."""
        if isinstance(given, Tensor):
            return given
        return self.program.constant(np.asarray(given, dtype or self.dtype))

    __add__, __radd__ = _operator("Add"), _operator("Add", True)
    __sub__, __rsub__ = _operator("Sub"), _operator("Sub", True)
    __mul__, __rmul__ = _operator("Mul"), _operator("Mul", True)
    __truediv__, __rtruediv__ = _operator("Div"), _operator("Div", True)
    __floordiv__, __mod__, __pow__ = _operator("Div"), _operator("Mod"), _operator("Pow")
    __matmul__, __neg__, __abs__ = _operator("MatMul"), _operator("Neg"), _operator("Abs")
    __and__, __or__, __invert__ = _operator("And"), _operator("Or"), _operator("Not")
    __lt__, __le__ = _operator("Less", dtype=bool), _operator("LessOrEqual", dtype=bool)
    __gt__, __ge__ = _operator("Greater", dtype=bool), _operator("GreaterOrEqual", dtype=bool)
    equals = _operator("Equal", dtype=bool)
    at_least, at_most = _operator("Max"), _operator("Min")
    sqrt, log = _operator("Sqrt"), _operator("Log")
    sum, mean = _reduction("ReduceSum"), _reduction("ReduceMean")
    max, min = _reduction("ReduceMax"), _reduction("ReduceMin")

    def __bool__(self) -> bool:
        raise TypeError("A tensor has no value while the graph is written. Use `branch`.")

    def __getitem__(self, index: Any) -> Tensor:
        """Along the first axis: a slice, a mask or positions."""
        if isinstance(index, slice):
            return self.cut(index.start, index.stop, step=index.step)
        if isinstance(index, Tensor) and index.dtype == bool:
            return self.op("Compress", index, axis=0)
        return self.op("Gather", index)

    def cut(self, start: Any, stop: Any, axis: int = 0, step: int | None = None) -> Tensor:
        first, last = (-1, -_END) if (step or 1) < 0 else (0, _END)
        start, stop = first if start is None else start, last if stop is None else stop
        return self.op("Slice", self._integers(start), self._integers(stop), [axis], [step or 1])

    def _integers(self, *items: Any) -> Any:
        if any(isinstance(item, Tensor) for item in items):
            return concat(*(self.like(item, np.int64) for item in items))
        return np.array(items, np.int64)

    @property
    def length(self) -> Tensor:
        return self.op("Shape", dtype=np.int64)[0]

    def astype(self, dtype: Any) -> Tensor:
        return self.op("Cast", to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), dtype=dtype)

    def reshape(self, *shape: Any) -> Tensor:
        return self.op("Reshape", self._integers(*shape))

    def column(self) -> Tensor:
        return self.op("Unsqueeze", [-1])

    def pad(self, before: Any, after: Any) -> Tensor:
        """With zeros, along the first axis."""
        return self.op("Pad", self._integers(before, after), "", [0])

    def clip(self, low: Any, high: Any) -> Tensor:
        return self.at_least(low).at_most(high)

    def argmax(self, axis: int = 0) -> Tensor:
        return self.op("ArgMax", axis=axis, keepdims=0, dtype=np.int64)

    def argmin(self) -> Tensor:
        return self.op("ArgMin", keepdims=0, dtype=np.int64)

    def largest(self, count: Any, axis: int = -1) -> Tensor:
        """In falling order."""
        values, _ = self.program.several(2, "TopK", self, self._integers(count), axis=axis)
        return Tensor(self.program, values, self.dtype)

    def nonzero(self) -> Tensor:
        return self.op("NonZero", dtype=np.int64)[0]

    def count(self, axis: int | None = None) -> Tensor:
        """Of a mask."""
        return self.astype(np.int64).sum(axis)

    def any(self, axis: int | None = None) -> Tensor:
        return self.count(axis) > 0

    def pick(self, chosen: Tensor, other: Any) -> Tensor:
        """As np.where(self, chosen, other)."""
        return self.op("Where", chosen, chosen.like(other), dtype=chosen.dtype)

    def positions(self) -> Tensor:
        return arange(self.length)

    def windows(self, before: int, after: int) -> Tensor:
        """Each row with its neighbours on a new second axis, and zeros beyond the ends."""
        return self.pad(before, after)[self.positions().column() + np.arange(before + 1 + after)]


def arange(count: Tensor) -> Tensor:
    return count.like(0).op("Range", count, 1)


def concat(*parts: Any) -> Tensor:
    """Numbers and rows as one row. One of them at least is a tensor, which gives the type."""
    model = next(part for part in parts if isinstance(part, Tensor))
    first, *rest = (model.like(part).reshape(-1) for part in parts)
    return first.op("Concat", *rest, axis=0)


def described(tensor: Tensor, shape: Sequence[int | str] | None = None) -> ValueInfoProto:
    kind = helper.np_dtype_to_tensor_dtype(tensor.dtype)
    return helper.make_tensor_value_info(tensor.name, kind, shape)


class Program(Graph):
    """Constants belong to the outermost graph, so that nesting never copies the weights."""

    def __init__(self) -> None:
        super().__init__()
        self._held: dict[str, Value] = {}

    def value(self, given: Any) -> Value:
        return given.name if isinstance(given, Tensor) else super().value(given)

    def placeholder(self, dtype: Any, name: Value = "") -> Tensor:
        return Tensor(self, name or next(self._names), np.dtype(dtype))

    def _stored(self, array: NDArray[Any]) -> Value:
        """Equal constants are stored once."""
        if (key := digest(array)) not in self._held:
            self._held[key] = super()._stored(array)
        return self._held[key]

    def constant(self, given: Any) -> Tensor:
        """Of the array's own type."""
        array = np.asarray(given)
        return Tensor(self, self._stored(array), array.dtype)

    @contextmanager
    def _scope(self) -> Iterator[list[NodeProto]]:
        outer, self.nodes = self.nodes, []
        yield self.nodes
        self.nodes = outer

    def subgraph(
        self, body: Callable[[], Sequence[Tensor]], inputs: Sequence[ValueInfoProto] = ()
    ) -> GraphProto:
        with self._scope() as nodes:
            outputs = [tensor.op("Identity") for tensor in body()]
        name = next(self._names)
        return helper.make_graph(nodes, name, inputs, list(map(described, outputs)))

    def results(self, kinds: Sequence[Tensor], *call: Any, **attributes: Any) -> list[Tensor]:
        names = self.several(len(kinds), *call, **attributes)
        return [Tensor(self, name, kind.dtype) for name, kind in zip(names, kinds, strict=True)]


def branch(
    condition: Tensor, then: Callable[[], Sequence[Tensor]], *otherwise: Tensor
) -> list[Tensor]:
    """`then() if condition else otherwise`. Only then are its operators run."""
    program = condition.program
    chosen, other = program.subgraph(then), program.subgraph(lambda: otherwise)
    return program.results(otherwise, "If", condition, then_branch=chosen, else_branch=other)


def _loop(
    count: Tensor, going: Tensor, step: Callable[..., Sequence[Tensor]], state: Sequence[Tensor]
) -> list[Tensor]:
    program = count.program
    turn, still, *held = (program.placeholder(each.dtype) for each in (count, going, *state))
    inputs = [described(turn, []), described(still, []), *map(described, held)]
    body = program.subgraph(lambda: step(turn, *held), inputs)
    return program.results(state, "Loop", count, going, *state, body=body)


def repeat(count: Tensor, step: Callable[..., Sequence[Tensor]], *state: Tensor) -> list[Tensor]:
    """`for turn in range(count): state = step(turn, *state)`"""
    going = count.like(True, bool)
    return _loop(count, going, lambda turn, *held: [going, *step(turn, *held)], state)


def repeat_while(
    condition: Callable[..., Tensor], step: Callable[..., Sequence[Tensor]], *state: Tensor
) -> list[Tensor]:
    """`while condition(*state): state = step(*state)`"""

    def turn(_: Tensor, *held: Tensor) -> list[Tensor]:
        after = step(*held)
        return [condition(*after), *after]

    return _loop(state[0].like(_END, np.int64), condition(*state), turn, state)


def chained(count: Tensor, part: Callable[[Tensor], Tensor], dtype: Any) -> Tensor:
    """The rows part(0) to part(count - 1), end to end."""
    return repeat(count, lambda turn, row: [concat(row, part(turn))], count.like([], dtype))[0]

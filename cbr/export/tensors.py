"""Arithmetic that is written down as an ONNX graph in place of being done.

It keeps to float32, int64 and plain operators, which is what browsers and game engines run.
"""

import functools
import graphlib
import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal

import attrs
import numpy as np
from numpy.typing import NDArray

from cbr.core.extras import need_extra

OPSET, _IR_VERSION = 13, 7
_FLOAT, _INT64 = 1, 7  # ONNX's numbers for them.
_BLANK_BYTE = 255
_TINY = 1e-30
_END = 2**31 - 1
INTEGER_OUTPUTS = "rows", "choice", "rule"
Source = Literal["query", "cases"]
Dimensions = Sequence[int | str]


@attrs.frozen(eq=False)
class Tensor:
    """A node of the graph: an operator on other tensors, a constant, or with neither, an input."""

    operator: str = ""
    inputs: tuple["Tensor", ...] = ()
    attributes: Mapping[str, Any] = attrs.field(factory=dict)
    value: NDArray[Any] | None = None
    """What it holds, where that is known in advance."""
    output: int = 0
    """Which of its operator's outputs it is."""
    sources: frozenset[Source] = frozenset()
    """Whether it depends on the query, the cases or both."""
    __array_ufunc__ = None  # So that an array on the left leaves the work to this class.

    def __add__(self, other: Any) -> "Tensor":
        return self if _is_always(other, 0) else op("Add", self, other)

    def __sub__(self, other: Any) -> "Tensor":
        return self if _is_always(other, 0) else op("Sub", self, other)

    def __mul__(self, other: Any) -> "Tensor":
        return self if _is_always(other, 1) else op("Mul", self, other)

    def __truediv__(self, other: Any) -> "Tensor":
        return self if _is_always(other, 1) else op("Div", self, other)

    def __pow__(self, other: float) -> "Tensor":
        if other == 2:
            return self * self
        return self if other == 1 else op("Pow", self, other)

    __radd__, __rmul__ = __add__, __mul__

    def __rsub__(self, other: Any) -> "Tensor":
        return op("Sub", other, self)

    def __rtruediv__(self, other: Any) -> "Tensor":
        return op("Div", other, self)

    def __rmatmul__(self, other: Any) -> "Tensor":
        return op("MatMul", other, self)

    def __matmul__(self, other: Any) -> "Tensor":
        return op("MatMul", self, other)

    def __neg__(self) -> "Tensor":
        return op("Neg", self)

    def __abs__(self) -> "Tensor":
        return op("Abs", self)

    def __lt__(self, other: Any) -> "Tensor":
        return op("Less", self, other)

    def __le__(self, other: Any) -> "Tensor":
        return op("LessOrEqual", self, other)

    def __gt__(self, other: Any) -> "Tensor":
        return op("Greater", self, other)

    def __ge__(self, other: Any) -> "Tensor":
        return op("GreaterOrEqual", self, other)

    def __and__(self, other: Any) -> "Tensor":
        return op("And", self, other)

    def __or__(self, other: Any) -> "Tensor":
        return op("Or", self, other)

    def __invert__(self) -> "Tensor":
        return op("Not", self)

    def equals(self, other: Any) -> "Tensor":
        return op("Equal", self, other)

    def is_nan(self) -> "Tensor":
        return op("IsNaN", self)

    def floats(self) -> "Tensor":
        return op("Cast", self, to=_FLOAT)

    def integers(self) -> "Tensor":
        return op("Cast", self, to=_INT64)

    def exp(self) -> "Tensor":
        return op("Exp", self)

    def log(self) -> "Tensor":
        return op("Log", self)

    def sqrt(self) -> "Tensor":
        return op("Sqrt", self)

    def floor(self) -> "Tensor":
        return op("Floor", self)

    def clip(self, low: float, high: float) -> "Tensor":
        return op("Clip", self, low, high)

    def filled(self, blank: Any) -> "Tensor":
        """With this in place of NaN."""
        return where(self.is_nan(), blank, self)

    def softmax(self, axis: int = -1) -> "Tensor":
        return op("Softmax", self, axis=axis)

    def cumsum(self, axis: int) -> "Tensor":
        return op("CumSum", self, int64(axis))

    def product(self, axis: int) -> "Tensor":
        return op("ReduceProd", self, axes=[axis], keepdims=1)

    def length(self, axis: int) -> "Tensor":
        """That of an axis, as a list of one integer."""
        return op("Shape", self).take([axis], 0)

    def largest(self) -> "Tensor":
        """The largest of all its entries, as a list of one."""
        return self.reshape(-1).max(0)

    def sum(self, axis: int, keep: bool = True) -> "Tensor":
        return op("ReduceSum", self, int64([axis]), keepdims=int(keep))

    def max(self, axis: int, keep: bool = True) -> "Tensor":
        return op("ReduceMax", self, axes=[axis], keepdims=int(keep))

    def min(self, axis: int, keep: bool = True) -> "Tensor":
        return op("ReduceMin", self, axes=[axis], keepdims=int(keep))

    def norm(self, axis: int) -> "Tensor":
        return op("ReduceL2", self, axes=[axis], keepdims=1)

    def take(self, at: Any, axis: int) -> "Tensor":
        return op("Gather", self, at if isinstance(at, Tensor) else int64(at), axis=axis)

    def along(self, places: "Tensor", axis: int = -1) -> "Tensor":
        """As `np.take_along_axis`."""
        return op("GatherElements", self, places, axis=axis)

    def slice(self, start: int, stop: int, axis: int) -> "Tensor":
        return op("Slice", self, int64([start]), int64([stop]), int64([axis]))

    def at(self, place: int, axis: int) -> "Tensor":
        """One place of an axis, which stays."""
        return self.slice(place, place + 1 or _END, axis)

    def reshape(self, *shape: int) -> "Tensor":
        """0 keeps an axis as it is."""
        return op("Reshape", self, int64(shape))

    def unsqueeze(self, axis: int) -> "Tensor":
        """With a new axis of length 1."""
        return op("Unsqueeze", self, int64([axis]))

    def squeeze(self, axis: int) -> "Tensor":
        return op("Squeeze", self, int64([axis]))

    def transpose(self, *axes: int) -> "Tensor":
        return op("Transpose", self, perm=list(axes))

    def widened(self, more: "Tensor", rank: int = 2) -> "Tensor":
        """With so many zeros added to its last axis."""
        return op("Pad", self, concat([int64([0] * (2 * rank - 1)), more], 0))

    def swapped(self, rank: int = 4) -> "Tensor":
        """With its last two axes exchanged."""
        return self.transpose(*range(rank - 2), rank - 1, rank - 2)

    def as_row(self) -> "Tensor":
        """From a column in the last two axes."""
        return self.squeeze(-1).unsqueeze(-2)

    def greatest(self, k: "int | Tensor") -> tuple["Tensor", "Tensor"]:
        """The k greatest along the last axis, and their places. Ties keep their order."""
        found = op("TopK", self, k if isinstance(k, Tensor) else int64([k]), largest=1)
        return found, Tensor("", (found,), output=1, sources=found.sources)

    def smallest(self, k: "int | Tensor") -> tuple["Tensor", "Tensor"]:
        # On the CPU, Unity's Inference Engine 2.4 misorders negative numbers under largest=0.
        negated, places = (-self).greatest(k)
        return -negated, places


def _is_always(other: Any, value: float) -> bool:
    if isinstance(other, Tensor):
        return other.value is not None and not other.value.ndim and bool(other.value == value)
    return bool(np.all(np.equal(other, value)))


def constant(value: Any) -> Tensor:
    return value if isinstance(value, Tensor) else Tensor(value=np.asarray(value, np.float32))


def int64(value: Any) -> Tensor:
    return Tensor(value=np.asarray(value, np.int64))


def op(operator: str, *inputs: Any, **attributes: Any) -> Tensor:
    given = tuple(map(constant, inputs))
    return Tensor(
        operator, given, attributes, sources=frozenset().union(*(x.sources for x in given))
    )


def marked(tensor: Tensor, source: Source) -> Tensor:
    """The same tensor, recorded as coming from the query or from the cases."""
    return attrs.evolve(tensor, sources=frozenset([source]))


def for_some(tensor: Tensor, part: Callable[[Tensor], Tensor]) -> Tensor:
    """The same arithmetic on some of the cases, which `part` takes from a tensor of them all."""

    @functools.cache
    def redone(each: Tensor) -> Tensor:
        if "cases" not in each.sources:
            return each
        if "query" not in each.sources:
            return part(each)
        return attrs.evolve(each, inputs=tuple(map(redone, each.inputs)))

    return redone(tensor)


def where(condition: Tensor, then: Any, otherwise: Any) -> Tensor:
    return op("Where", condition, then, otherwise)


def minimum(a: Any, b: Any) -> Tensor:
    return op("Min", a, b)


def maximum(a: Any, b: Any) -> Tensor:
    return op("Max", a, b)


def concat(parts: Sequence[Any], axis: int) -> Tensor:
    return constant(parts[0]) if len(parts) == 1 else op("Concat", *parts, axis=axis)


def places(count: Tensor) -> Tensor:
    """0, 1 and so on as floats, for a `length`."""
    if count.value is not None:
        return constant(np.arange(count.value.item()))
    return op("Range", int64(0), count.squeeze(0), int64(1)).floats()


def identity(count: Tensor) -> Tensor:
    numbers = places(count)
    return numbers.unsqueeze(1).equals(numbers).floats()


def ratio(part: Any, whole: Tensor) -> Tensor:
    """0 where both are. A `whole` below 0 counts as 0."""
    return op("Div", part, maximum(whole, _TINY))


def first_of(chosen: Tensor) -> Tensor:
    """Of ones and zeros along the last axis, the first 1 alone."""
    return chosen * chosen.cumsum(-1).equals(1).floats()


def packed(matrix: NDArray[Any]) -> Tensor:
    """Columns of the cases. Small whole numbers take a byte each, until the model is loaded."""
    matrix = np.asarray(matrix, np.float32)
    small = (np.isnan(matrix) | np.isin(matrix, np.arange(_BLANK_BYTE))).all(1)
    parts = []
    for fits, run in itertools.groupby(range(len(matrix)), small.__getitem__):
        rows = matrix[list(run)]
        part = constant(rows)
        if fits:
            part = Tensor(value=np.nan_to_num(rows, nan=_BLANK_BYTE).astype(np.uint8)).floats()
            if np.isnan(rows).any():
                part = where(part.equals(_BLANK_BYTE), np.nan, part)
        parts.append(part)
    return attrs.evolve(marked(concat(parts, 0), "cases"), value=matrix)


def _in_order(outputs: list[Tensor]) -> Iterable[Tensor]:
    """The outputs and all that they depend on, each after its own inputs."""
    graph: dict[Tensor, tuple[Tensor, ...]] = {}
    waiting = list(outputs)
    while waiting:
        tensor = waiting.pop()
        if tensor not in graph:
            graph[tensor] = tensor.inputs
            waiting += tensor.inputs
    return graphlib.TopologicalSorter(graph).static_order()


def model(
    inputs: Mapping[str, tuple[Tensor, Dimensions]],
    outputs: Mapping[str, tuple[Tensor, Dimensions]],
    metadata: Mapping[str, str],
) -> bytes:
    """The file's bytes."""
    onnx = need_extra("onnx", "onnx")
    helper = onnx.helper
    names = {tensor: name for name, (tensor, _) in {**inputs, **outputs}.items()}
    nodes = []
    constants: dict[Any, Any] = {}
    for number, tensor in enumerate(_in_order([tensor for tensor, _ in outputs.values()])):
        name = names.setdefault(tensor, f"t{number}")
        given = [names[each] for each in tensor.inputs]
        value = tensor.value
        if tensor.output:
            names[tensor] = f"{given[0]}_places"
        elif tensor.operator:
            made = [name, f"{name}_places"] if tensor.operator == "TopK" else [name]
            nodes.append(helper.make_node(tensor.operator, given, made, name, **tensor.attributes))
        elif value is not None:  # Equal constants are stored once.
            key = value.dtype, value.shape, value.tobytes()
            if key not in constants:
                constants[key] = onnx.numpy_helper.from_array(value, name)
            names[tensor] = constants[key].name

    def declared(ends: Mapping[str, tuple[Tensor, Dimensions]]) -> list[Any]:
        return [
            helper.make_tensor_value_info(
                name, _INT64 if name in INTEGER_OUTPUTS else _FLOAT, shape
            )
            for name, (_, shape) in ends.items()
        ]

    written = helper.make_model(
        helper.make_graph(nodes, "cbr", declared(inputs), declared(outputs), constants.values()),
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=_IR_VERSION,
        producer_name="cbr",
    )
    helper.set_model_props(written, dict(metadata))
    return bytes(written.SerializeToString())

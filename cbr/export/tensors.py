"""Arithmetic that is written down as an ONNX graph in place of being done.

It keeps to float32, int64 and plain operators, which is what browsers and game engines run.
"""

import functools
import graphlib
import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

import attrs
import numpy as np
from numpy.typing import NDArray

from cbr.core.extras import need_extra

OPSET, _IR_VERSION = 13, 7
_FLOAT, _INT64 = 1, 7  # ONNX's numbers for them.
_BLANK_BYTE = 255
Source = Literal["query", "cases"]
Dimensions = Sequence[int | str]


@attrs.frozen(eq=False)
class Tensor:
    operator: str = ""
    inputs: tuple["Tensor", ...] = ()
    attributes: Mapping[str, Any] = attrs.field(factory=dict)
    value: NDArray[Any] | None = None
    """What it holds, where that is known in advance."""
    output: int = 0
    """Which of its operator's outputs it is."""
    sources: frozenset[Source] = frozenset()
    __array_ufunc__ = None  # So that an array on the left leaves the work to this class.

    def __add__(self, other: Any) -> "Tensor":
        return self if _all(other, 0) else op("Add", self, other)

    def __sub__(self, other: Any) -> "Tensor":
        return self if _all(other, 0) else op("Sub", self, other)

    def __mul__(self, other: Any) -> "Tensor":
        return self if _all(other, 1) else op("Mul", self, other)

    def __truediv__(self, other: Any) -> "Tensor":
        return self if _all(other, 1) else op("Div", self, other)

    def __pow__(self, other: float) -> "Tensor":
        return self if other == 1 else op("Pow", self, other)

    __radd__, __rmul__ = __add__, __mul__

    def __rsub__(self, other: Any) -> "Tensor":
        return op("Sub", other, self)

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

    def sum(self, axis: int, keep: bool = True) -> "Tensor":
        return op("ReduceSum", self, whole([axis]), keepdims=int(keep))

    def max(self, axis: int, keep: bool = True) -> "Tensor":
        return op("ReduceMax", self, axes=[axis], keepdims=int(keep))

    def min(self, axis: int, keep: bool = True) -> "Tensor":
        return op("ReduceMin", self, axes=[axis], keepdims=int(keep))

    def norm(self, axis: int) -> "Tensor":
        return op("ReduceL2", self, axes=[axis], keepdims=1)

    def take(self, at: Any, axis: int) -> "Tensor":
        return op("Gather", self, at if isinstance(at, Tensor) else whole(at), axis=axis)

    def slice(self, start: int, stop: int, axis: int) -> "Tensor":
        return op("Slice", self, whole([start]), whole([stop]), whole([axis]))

    def reshaped(self, *shape: int) -> "Tensor":
        """0 keeps an axis as it is."""
        return op("Reshape", self, whole(shape))

    def widened(self, axis: int) -> "Tensor":
        """With a new axis of length 1."""
        return op("Unsqueeze", self, whole([axis]))

    def narrowed(self, axis: int) -> "Tensor":
        return op("Squeeze", self, whole([axis]))

    def turned(self, *axes: int) -> "Tensor":
        return op("Transpose", self, perm=list(axes))

    def least(self, k: int) -> tuple["Tensor", "Tensor"]:
        """The k least along the last axis and their places. Of equal ones, the earlier is first."""
        # On the CPU, Unity's Inference Engine 2.4 misorders negative numbers under largest=0.
        negated = op("TopK", op("Neg", self), whole([k]), largest=1)
        return op("Neg", negated), Tensor("", (negated,), output=1, sources=negated.sources)


def _all(other: Any, value: float) -> bool:
    return not isinstance(other, Tensor) and bool(np.all(np.equal(other, value)))


def constant(value: Any) -> Tensor:
    return value if isinstance(value, Tensor) else Tensor(value=np.asarray(value, np.float32))


def whole(value: Any) -> Tensor:
    return Tensor(value=np.asarray(value, np.int64))


def op(operator: str, *inputs: Any, **attributes: Any) -> Tensor:
    given = tuple(map(constant, inputs))
    return Tensor(
        operator, given, attributes, sources=frozenset().union(*(x.sources for x in given))
    )


def marked(tensor: Tensor, source: Source) -> Tensor:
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


def lesser(a: Any, b: Any) -> Tensor:
    return op("Min", a, b)


def greater(a: Any, b: Any) -> Tensor:
    return op("Max", a, b)


def joined(parts: Sequence[Any], axis: int) -> Tensor:
    return constant(parts[0]) if len(parts) == 1 else op("Concat", *parts, axis=axis)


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
            part = where(part.equals(_BLANK_BYTE), np.nan, part) if np.isnan(rows).any() else part
        parts.append(part)
    return attrs.evolve(marked(joined(parts, 0), "cases"), value=matrix)


def model(
    inputs: Mapping[str, tuple[Tensor, Dimensions]],
    outputs: Mapping[str, tuple[Tensor, Dimensions]],
    metadata: Mapping[str, str],
) -> bytes:
    """The file's bytes. The output "rows" is of integers, and all else of floats."""
    onnx = need_extra("onnx", "onnx")
    helper, graph = onnx.helper, dict[Tensor, tuple[Tensor, ...]]()
    waiting = [tensor for tensor, _ in outputs.values()]
    while waiting:
        if (tensor := waiting.pop()) not in graph:
            graph[tensor] = tensor.inputs
            waiting += tensor.inputs
    names = {tensor: name for name, (tensor, _) in {**inputs, **outputs}.items()}
    nodes, constants = [], dict[Any, Any]()
    for number, tensor in enumerate(graphlib.TopologicalSorter(graph).static_order()):
        name, given = names.setdefault(tensor, f"t{number}"), [names[x] for x in tensor.inputs]
        if tensor.output:
            names[tensor] = f"{given[0]}_places"
        elif tensor.operator:
            made = [name, f"{name}_places"] if tensor.operator == "TopK" else [name]
            nodes.append(helper.make_node(tensor.operator, given, made, name, **tensor.attributes))
        elif (value := tensor.value) is not None:
            key = value.dtype, value.shape, value.tobytes()
            names[tensor] = constants.setdefault(
                key, onnx.numpy_helper.from_array(value, name)
            ).name
    ends = (
        [
            helper.make_tensor_value_info(name, _INT64 if name == "rows" else _FLOAT, shape)
            for name, (_, shape) in each.items()
        ]
        for each in (inputs, outputs)
    )
    written = helper.make_model(
        helper.make_graph(nodes, "cbr", *ends, constants.values()),
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=_IR_VERSION,
        producer_name="cbr",
    )
    helper.set_model_props(written, dict(metadata))
    return bytes(written.SerializeToString())

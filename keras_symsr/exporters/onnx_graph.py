"""Our networks as ONNX graphs.

ONNX Runtime keeps maps in a blocked layout from one convolution to the next, and copies them out of it and back for
every operator that it cannot run there. The gate is spelt so that it seldom has to.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from keras_symsr.exporters.deployment import Deployment
from keras_symsr.exporters.options import DENOISE_NAME, INPUT_NAME, OUTPUT_NAME
from keras_symsr.runtime.network import Leaky

OPSET, _IR_VERSION = 17, 8
# A tensor's name, or a constant.
type Value = Any


class _Graph:
    """The `Operators` of ONNX, on NCHW maps."""

    def __init__(self, deployment: Deployment) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: dict[tuple[Any, ...], onnx.TensorProto] = {}
        self.shapes: list[onnx.ValueInfoProto] = []
        self.options, self.channels = deployment.options, deployment.contract.channels
        self.axes = (2, 3) if self.options.layout == "nchw" else (1, 2)
        if self.options.shape:
            self.height, self.width = (np.array([side]) for side in self.options.shape)
        else:
            self.height, self.width = (self.op("Shape", INPUT_NAME, start=axis, end=axis + 1) for axis in self.axes)

    def _name(self, value: Value) -> str:
        if isinstance(value, str):
            return value
        array = np.asarray(value)
        key = array.shape, array.dtype, array.tobytes()
        return self.constants.setdefault(key, numpy_helper.from_array(array, f"constant_{len(self.constants)}")).name

    def op(self, kind: str, *inputs: Value, name: str = "", **attributes: Any) -> Value:
        """Adds a node. One on constants alone is computed here, so a fixed shape leaves no shape arithmetic."""
        if not any(isinstance(value, str) for value in inputs):
            feeds = {f"input_{number}": np.asarray(value) for number, value in enumerate(inputs)}
            node = helper.make_node(kind, list(feeds), ["output"], **attributes)
            return ReferenceEvaluator(node, opsets={"": OPSET}).run(None, feeds)[0]  # type: ignore[index]
        output = f"{name or kind}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, list(map(self._name, inputs)), [output], output, **attributes))
        return output

    def _reshape(self, x: Value, *sides: int | Value) -> Value:
        return self.op("Reshape", x, self.op("Concat", *([n] if isinstance(n, int) else n for n in sides), axis=0))

    def conv(self, x: Value, kernel: np.ndarray, bias: np.ndarray | None = None, name: str = "", **more: int) -> Value:
        arrays = [array.astype(np.float32) for array in (kernel.transpose(3, 2, 0, 1), bias) if array is not None]
        return self.op("Conv", x, *arrays, name=name, kernel_shape=kernel.shape[:2], **more)

    def activate(self, x: Value, activation: str | Leaky) -> Value:
        if isinstance(activation, Leaky):
            return self.op("LeakyRelu", x, alpha=activation.slope)
        return self.op(activation.capitalize(), x)

    def magnitude(self, x: Value, channels: int) -> Value:
        # Abs has no blocked form, but an activation fused into a convolution that does nothing has.
        return self.activate(self.conv(x, np.ones((1, 1, 1, channels)), group=channels), Leaky(-1.0))

    def mean(self, x: Value, channels: int, plus: float) -> Value:
        return self.conv(x, np.full((1, 1, channels, 1), 1 / channels), np.array([plus]))

    def _alike(self, kind: str, a: Value, b: Value) -> Value:
        """An operator on two maps, which stays blocked only where they are declared to be of one shape."""
        if not self.options.shape:
            sides = "batch", None, f"{a}_height", f"{a}_width"
            self.shapes += [helper.make_tensor_value_info(name, TensorProto.FLOAT, sides) for name in (a, b)]
        return self.op(kind, a, b)

    def gated(self, x: Value, gain: Value, divisor: Value, channels: int) -> Value:
        # OpenCV 5 gets Reciprocal wrong here.
        inverse = self.conv(self.op("Div", np.float32(1), divisor), np.ones((1, 1, 1, channels)))
        return self._alike("Mul", self.op("Mul", x, gain), inverse)

    def add(self, a: Value, b: Value) -> Value:
        return self._alike("Add", a, b)

    def shift(self, x: Value, pixel: Value) -> Value:
        return self.op("Add", x, pixel)

    def either(self, pixel: Value, if_positive: Value, otherwise: Value) -> Value:
        return self.op("Where", self.op("Greater", pixel, np.float32(0)), if_positive, otherwise)

    def ordered(self, a: Value, b: Value) -> tuple[Value, Value]:
        return self.op("Min", a, b), self.op("Max", a, b)

    def concatenate(self, maps: Sequence[Value]) -> Value:
        return self.op("Concat", *maps, axis=1)

    def crop(self, x: Value, margin: int) -> Value:
        return self.op("Slice", x, [margin] * 2, [-margin] * 2, [2, 3]) if margin else x

    def _enlarged(self, side: Value, scale: int, margin: int = 0) -> Value:
        return self.op("Mul", self.op("Add", side, [2 * margin]) if margin else side, [scale])

    def spread(self, x: Value, scale: int, margin: int) -> Value:
        """As two transpositions of one axis each, which are several times faster than DepthToSpace."""
        height, width = (self._enlarged(side, scale, margin) for side in (self.height, self.width))
        x = self.op("Transpose", self._reshape(x, 0, scale, scale, -1), perm=[0, 1, 3, 2])
        x = self.op("Transpose", self._reshape(x, 0, scale, -1, width), perm=[0, 2, 1, 3])
        return self._reshape(x, 0, -1, height, width)

    def mirrored(self, halo: int) -> Value:
        """The input as a float map, mirrored by `halo` even if it is smaller than that."""
        x = INPUT_NAME if self.options.layout == "nchw" else self.op("Transpose", INPUT_NAME, perm=[0, 3, 1, 2])
        for axis, size in ((3, self.width), (2, self.height)):
            period = self.op("Add", size, size)
            last = self.op("Sub", period, [1])
            outside = np.arange(-halo, 0), self.op("Add", np.arange(halo), size)
            wrapped = [self.op("Mod", positions, period) for positions in outside]
            before, after = (
                self.op("Gather", x, self.op("Min", n, self.op("Sub", last, n)), axis=axis) for n in wrapped
            )
            x = self.op("Concat", before, x, after, axis=axis)
        return self.op("Cast", x, to=TensorProto.FLOAT) if self.options.dtype == "uint8" else x

    def image(self, x: Value, scale: int) -> Value:
        """The result in its type and layout, from its sub-pixels."""
        if self.options.dtype == "uint8":
            x = self.op("Cast", self.op("Clip", x, np.float32(0), np.float32(255)), to=TensorProto.UINT8)
        if self.options.layout == "nchw":
            return self.spread(x, scale, 0) if scale > 1 else x
        x = self.op("Transpose", x, perm=[0, 2, 3, 1])
        if scale == 1:
            return x
        # With the batch and the rows as one axis, so that no optimiser joins the two transpositions into a slow one.
        x = self.op("Transpose", self._reshape(x, -1, self.width, scale, scale * self.channels), perm=[0, 2, 1, 3])
        return self._reshape(
            x, -1, self._enlarged(self.height, scale), self._enlarged(self.width, scale), self.channels
        )


def image_value(deployment: Deployment, name: str) -> onnx.ValueInfoProto:
    options, scale = deployment.options, deployment.contract.scale if name == OUTPUT_NAME else 1
    prefix = f"{name}_" if name == OUTPUT_NAME else ""
    sides: list[int | str] = [1, *(side * scale for side in options.shape)] if options.shape else []
    sides = sides or ["batch", f"{prefix}height", f"{prefix}width"]
    sides.insert(1 if options.layout == "nchw" else 3, deployment.contract.channels)
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(options.dtype)), sides)


def build(deployment: Deployment) -> onnx.ModelProto:
    graph, inputs, level = _Graph(deployment), [image_value(deployment, INPUT_NAME)], None
    if deployment.options.takes_denoise:
        batch = 1 if deployment.options.shape else "batch"
        inputs.append(helper.make_tensor_value_info(DENOISE_NAME, TensorProto.FLOAT, [batch]))
        level = graph.op("Reshape", DENOISE_NAME, [-1, 1, 1, 1])
    graph.image(*deployment.lowered(graph, graph.mirrored(deployment.contract.halo or 0), level))
    graph.nodes[-1].output[0] = OUTPUT_NAME
    outputs, constants = [image_value(deployment, OUTPUT_NAME)], list(graph.constants.values())
    proto = helper.make_graph(graph.nodes, "upscaler", inputs, outputs, constants, value_info=graph.shapes)
    return helper.make_model(proto, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=_IR_VERSION)

"""The ONNX peers on our runtime: LiteRT, our tiles and our Winograd layout. What remains of a gap is the network's."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
import tensorflow as tf
from onnx import numpy_helper

from keras_symsr.exporters.column_phases import PHASES, convolve, spare_groups
from keras_symsr.inference.engine import LiteRTEngine
from keras_symsr.inference.tiling import enlarge_into
from keras_symsr.presets.compiled import CompiledNetwork
from tools.benchmark.peers import Upscale


def _graph(graph: onnx.GraphProto, packed: Any, scale: int, reach: int) -> Any:
    """Covers the operators of ECBSR, ETDS and ABPN, with `valid` convolutions in place of their zero padding."""
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    phases = tf.split(packed, PHASES, axis=-1)
    for node in graph.node:
        given = [constants[name] for name in node.input if name in constants]
        if node.op_type == "Conv":
            phases = [x + given[1] for x in convolve(phases, given[0].transpose(2, 3, 1, 0), reach)]
            reach -= given[0].shape[2] // 2
        elif node.op_type == "Relu":
            phases = [tf.nn.relu(x) for x in phases]
        elif node.op_type == "PRelu":
            phases = [tf.nn.relu(x) + -given[0].ravel() * tf.nn.relu(-x) for x in phases]
        elif node.op_type == "Slice":
            phases = [x[..., given[0].item() : given[1].item()] for x in phases]
        elif node.op_type not in ("Gather", "Add", "DepthToSpace"):
            raise ValueError(f"cannot port {node.op_type}")
    row = tf.reshape(tf.concat(phases, -1), (1, -1, 3 * scale**2))
    # To [colour and sub-row, pixel, sub-column], from ONNX's order of channels.
    return tf.transpose(tf.reshape(row, (-1, 3 * scale, scale)), (1, 0, 2))


class _PeerEngine(LiteRTEngine):
    def __init__(self, path: Path) -> None:
        graph, scale = onnx.load(path).graph, int(path.stem[-1])
        sizes = {tensor.name: tensor.dims for tensor in graph.initializer}
        reach = sum(sizes[node.input[1]][2] // 2 for node in graph.node if node.op_type == "Conv")
        self._adds_input = any(node.op_type == "Add" for node in graph.node)
        traced = tf.function(lambda packed: _graph(graph, packed, scale, reach), autograph=False)
        function = traced.get_concrete_function(tf.TensorSpec((1, None, None, 3 * PHASES)))
        converted = tf.lite.TFLiteConverter.from_concrete_functions([function], tf.Module()).convert()
        super().__init__(CompiledNetwork(converted, scale, reach, False, 1, 0, reach, spare_groups(reach)), path.name)

    def enlarge(self, planes: np.ndarray, white: float) -> np.ndarray:
        halo, scale = self.halo, self.scale
        height, width = (side - 2 * halo for side in planes.shape[1:])
        pixels = np.pad(planes / np.float32(white), [(0, 0), (0, 0), (0, -2 * halo % PHASES)]).transpose(1, 2, 0)
        batch = np.ascontiguousarray(pixels).reshape(1, len(pixels), -1, 3 * PHASES)
        state = self._sized_interpreter(*batch.shape[1:3])
        state.interpreter.set_tensor(state.input, batch)
        state.interpreter.invoke()
        output = state.interpreter.tensor(state.output)().reshape(3, scale, height, width * scale)
        enlarged = np.multiply(output.swapaxes(1, 2), np.float32(white), order="C")
        if self._adds_input:
            enlarged += planes[:, halo:-halo, None, halo:-halo].repeat(scale, axis=3)
        return enlarged.reshape(3, height * scale, -1)


def on_our_runtime(path: Path) -> Upscale:
    engine = _PeerEngine(path)

    def upscale(image: np.ndarray) -> np.ndarray:
        result = np.empty((image.shape[0] * engine.scale, image.shape[1] * engine.scale, 3), np.uint8)
        enlarge_into(result, image, engine)
        return result

    return upscale

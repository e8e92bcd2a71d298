"""Edits to the graphs that tf2onnx makes."""

from collections.abc import Callable

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper


def fuse_prelus(graph: onnx.GraphProto) -> None:
    """tf2onnx spells a PReLU as Relu(x) + slopes * Relu(Neg(x))."""
    producers = {name: node for node in graph.node for name in node.output}
    constants = {tensor.name: tensor for tensor in graph.initializer}

    def made_by(name: str, operator: str) -> list[str]:
        node = producers.get(name)
        return list(node.input) if node and node.op_type == operator else []

    for node in graph.node:
        if node.op_type != "Add":
            continue
        positive, product = made_by(node.input[0], "Relu"), made_by(node.input[1], "Mul")
        slopes = [name for name in product if name in constants]
        negated = [x for name in product for inner in made_by(name, "Relu") for x in made_by(inner, "Neg")]
        if positive and len(slopes) == 1 and negated == positive:
            values = -numpy_helper.to_array(constants[slopes[0]])
            # [C, 1, 1], as other exporters write it and runtimes expect.
            values = values[0] if values.ndim == 4 and len(values) == 1 else values
            graph.initializer.append(numpy_helper.from_array(values, f"{node.name}/slopes"))
            node.op_type = "PRelu"
            node.input[:] = positive[0], graph.initializer[-1].name
    _drop_unused(graph)


def repeat_luma_for_colours(graph: onnx.GraphProto) -> None:
    """OpenCV 5 fuses an Add into the Conv before it, and then cannot broadcast SRCNN's one plane over three."""
    filters = {tensor.name: tensor.dims[0] for tensor in graph.initializer if tensor.dims}
    planes = {node.output[0] for node in graph.node if node.op_type == "Conv" and filters.get(node.input[1]) == 1}
    number, add = [(number, node) for number, node in enumerate(graph.node) if node.op_type == "Add"][-1]
    for plane in planes.intersection(add.input):
        add.input[list(add.input).index(plane)] = f"{plane}/rgb"
        graph.node.insert(number, helper.make_node("Concat", [plane] * 3, [f"{plane}/rgb"], axis=1))


def halve_convolutions(graph: onnx.GraphProto, is_learnt: Callable[[str], bool]) -> None:
    """Runs the learnt convolutions and their activations in float16, with casts only where they meet the rest.

    ONNX Runtime's converter would also round what passes between the nodes that it leaves in float32.
    """
    constants = {tensor.name: tensor for tensor in graph.initializer}
    halved: set[str] = set()
    nodes = []
    for node in graph.node:
        if node.op_type not in ("Conv", "PRelu", "Relu", "Tanh", "Sigmoid") or not is_learnt(node.name):
            nodes.append(node)
            continue
        for name in [name for name in node.input if name not in halved]:
            if name in constants:
                values = numpy_helper.to_array(constants[name]).astype(np.float16)
                graph.initializer.append(numpy_helper.from_array(values, f"{name}/half"))
            else:
                nodes.append(helper.make_node("Cast", [name], [f"{name}/half"], to=TensorProto.FLOAT16))
        output = node.output[0]
        halved.update(node.input, [output])
        node.input[:], node.output[0] = [f"{name}/half" for name in node.input], f"{output}/half"
        nodes += [node, helper.make_node("Cast", [node.output[0]], [output], to=TensorProto.FLOAT)]
    rewritten = onnx.GraphProto(node=nodes)
    del graph.node[:]
    graph.node.extend(rewritten.node)
    _drop_unused(graph)


def _drop_unused(graph: onnx.GraphProto) -> None:
    needed = {output.name for output in graph.output}
    for number in reversed(range(len(graph.node))):
        if needed.isdisjoint(graph.node[number].output):
            del graph.node[number]
        else:
            needed.update(graph.node[number].input)
    for number in reversed(range(len(graph.initializer))):
        if graph.initializer[number].name not in needed:
            del graph.initializer[number]

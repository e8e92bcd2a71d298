"""Edits to finished ONNX graphs."""

from collections.abc import Callable

import numpy as np
import onnx
import onnx_ir
from onnx import TensorProto, helper, numpy_helper
from onnx_ir.passes.common import RemoveUnusedNodesPass

from keras_symsr.exporters.deployment import as_int8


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
    _replace_nodes(graph, nodes)


def store_kernels_as_int8(graph: onnx.GraphProto, is_learnt: Callable[[str], bool]) -> None:
    """With a Cast and a Mul, which runtimes compute once at load. A DequantizeLinear would run on every call."""
    kernels = {node.input[1] for node in graph.node if node.op_type == "Conv" and is_learnt(node.name)}
    nodes = []
    for tensor in [tensor for tensor in graph.initializer if tensor.name in kernels]:
        name, (whole, steps) = tensor.name, as_int8(numpy_helper.to_array(tensor))
        tensor.CopyFrom(numpy_helper.from_array(whole, f"{name}/int8"))
        graph.initializer.append(numpy_helper.from_array(steps, f"{name}/steps"))
        nodes.append(helper.make_node("Cast", [f"{name}/int8"], [f"{name}/whole"], to=TensorProto.FLOAT))
        nodes.append(helper.make_node("Mul", [f"{name}/whole", f"{name}/steps"], [name]))
    _replace_nodes(graph, [*nodes, *graph.node])


def _replace_nodes(graph: onnx.GraphProto, nodes: list[onnx.NodeProto]) -> None:
    copies = onnx.GraphProto(node=nodes)
    del graph.node[:]
    graph.node.extend(copies.node)


def without_unused(model: onnx.ModelProto) -> onnx.ModelProto:
    return onnx_ir.to_proto(RemoveUnusedNodesPass()(onnx_ir.from_proto(model)).model)

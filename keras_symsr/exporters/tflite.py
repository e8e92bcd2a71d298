"""TFLite, for LiteRT: built-in operators only."""

import copy
import json
from pathlib import Path

import flatbuffers
import numpy as np
import tensorflow as tf
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter

from keras_symsr.cores import core_count
from keras_symsr.exporters.deployment import Deployment, as_int8
from keras_symsr.exporters.options import METADATA_NAME, OUTPUT_NAME, Run
from keras_symsr.exporters.tensorflow_graph import frozen_module

_DEQUANTIZE = schema.BuiltinOperator.DEQUANTIZE
# The versions of that operator that read each type.
_VERSIONS = {"float16": 3, "int8": 5}


def _stored(model: schema.ModelT, data: bytes) -> int:
    model.buffers.append(schema.BufferT(np.frombuffer(data, np.uint8)))
    return len(model.buffers) - 1


def _narrowed(model: schema.ModelT, tensor: schema.TensorT, precision: str) -> schema.TensorT:
    """Moves a kernel's weights to a new tensor of a narrower type."""
    kernel = np.frombuffer(model.buffers[tensor.buffer].data, np.float32).reshape(tensor.shape)
    narrow = copy.copy(tensor)
    narrow.name, narrow.type = tensor.name + f"_{precision}".encode(), getattr(schema.TensorType, precision.upper())
    if precision == "int8":
        kernel, steps = as_int8(kernel)
        narrow.quantization = schema.QuantizationParametersT(scale=steps.ravel(), zeroPoint=[0] * len(steps))
    narrow.buffer, tensor.buffer = _stored(model, kernel.astype(precision).tobytes()), 0
    return narrow


def _narrow_kernels(model: schema.ModelT, deployment: Deployment) -> None:
    """The learnt kernels are stored small and widened at load. The converter would round the bicubic skip's too."""
    graph, precision = model.subgraphs[0], deployment.options.precision
    kernels = {
        int(op.inputs[1])
        for op in graph.operators
        if model.operatorCodes[op.opcodeIndex].builtinCode == schema.BuiltinOperator.CONV_2D
        and deployment.is_learnt(graph.tensors[op.outputs[0]].name.decode())
        and model.buffers[graph.tensors[op.inputs[1]].buffer].data is not None
    }
    model.operatorCodes.append(schema.OperatorCodeT(_DEQUANTIZE, None, _VERSIONS[precision], _DEQUANTIZE))
    for number in sorted(kernels):
        graph.tensors.append(_narrowed(model, graph.tensors[number], precision))
        graph.operators.insert(0, schema.OperatorT(len(model.operatorCodes) - 1, [len(graph.tensors) - 1], [number]))
    used = {holder.buffer for each in model.subgraphs for holder in [*each.tensors, *model.metadata]}
    model.buffers = [buffer if number in used else schema.BufferT() for number, buffer in enumerate(model.buffers)]


def write(deployment: Deployment, path: Path) -> None:
    module = frozen_module(deployment)
    converter = tf.lite.TFLiteConverter.from_concrete_functions([module.named.get_concrete_function()], module)
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS]
    model = schema.ModelT.InitFromPackedBuf(converter.convert())
    model.metadata.append(schema.MetadataT(METADATA_NAME, _stored(model, json.dumps(deployment.metadata).encode())))
    if deployment.options.precision != "float32":
        _narrow_kernels(model, deployment)
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    path.write_bytes(builder.Output())


def runner(path: Path) -> Run:
    signature = Interpreter(model_content=path.read_bytes(), num_threads=core_count()).get_signature_runner()
    return lambda image, **more: signature(image=image, **more)[OUTPUT_NAME]

"""TFLite, for LiteRT: built-in operators only."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
import tensorflow as tf
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter

from keras_symsr.cores import core_count
from keras_symsr.exporters.deployment import Deployment
from keras_symsr.exporters.options import INPUT_NAME, METADATA_NAME, OUTPUT_NAME
from keras_symsr.exporters.savedmodel import frozen_module


def _converter(deployment: Deployment) -> Any:
    module = frozen_module(deployment)
    converter = tf.lite.TFLiteConverter.from_concrete_functions([module.named.get_concrete_function()], module)
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS]
    return converter


def _int8(deployment: Deployment) -> bytes:
    def batches() -> Iterator[list[np.ndarray]]:
        return ([batch] for batch in deployment.calibration)

    tensors = schema.ModelT.InitFromPackedBuf(_converter(deployment).convert()).subgraphs[0].tensors
    kept_float = [tensor.name.decode() for tensor in tensors if not deployment.is_learnt(tensor.name.decode())]
    converter = _converter(deployment)
    converter.optimizations, converter.representative_dataset = [tf.lite.Optimize.DEFAULT], batches
    # The debugger is the only public way to quantise some nodes and not others.
    options = tf.lite.experimental.QuantizationDebugOptions(denylisted_nodes=kept_float)
    debugger = tf.lite.experimental.QuantizationDebugger(
        converter=converter, debug_dataset=batches, debug_options=options
    )
    return debugger.get_nondebug_quantized_model()


def _with_metadata(graph: bytes, metadata: dict[str, Any]) -> bytes:
    model = schema.ModelT.InitFromPackedBuf(graph)
    entry, buffer = schema.MetadataT(), schema.BufferT()
    entry.name, entry.buffer = METADATA_NAME, len(model.buffers)
    buffer.data = list(json.dumps(metadata).encode())
    model.metadata, model.buffers = [*(model.metadata or []), entry], [*model.buffers, buffer]
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def write(deployment: Deployment, path: Path) -> None:
    if deployment.options.precision == "int8":
        graph = _int8(deployment)
    else:
        converter = _converter(deployment)
        if deployment.options.precision == "float16":
            converter.optimizations, converter.target_spec.supported_types = [tf.lite.Optimize.DEFAULT], [tf.float16]
        graph = converter.convert()
    path.write_bytes(_with_metadata(graph, deployment.metadata))


def runner(path: Path) -> Callable[[np.ndarray], np.ndarray]:
    signature = Interpreter(model_content=path.read_bytes(), num_threads=core_count()).get_signature_runner()
    return lambda batch: signature(**{INPUT_NAME: batch})[OUTPUT_NAME]

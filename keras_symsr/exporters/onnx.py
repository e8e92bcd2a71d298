"""ONNX."""

from pathlib import Path

import onnx
import onnxruntime

from keras_symsr.cores import core_count
from keras_symsr.exporters import onnx_graph, onnx_rewrites
from keras_symsr.exporters.deployment import Deployment
from keras_symsr.exporters.options import INPUT_NAME, OUTPUT_NAME, Run


def _converted(deployment: Deployment) -> onnx.ModelProto:
    """A model that does not fold, by way of TensorFlow."""
    import tf2onnx

    from keras_symsr.exporters.tensorflow_graph import frozen_module, signature

    nchw = deployment.options.layout == "nchw"
    layout = {"inputs_as_nchw": [f"{INPUT_NAME}:0"], "outputs_as_nchw": ["Identity:0"]} if nchw else {}
    function = frozen_module(deployment).named
    model, _ = tf2onnx.convert.from_function(function, signature(deployment), opset=onnx_graph.OPSET, **layout)
    onnx_rewrites.fuse_prelus(model.graph)
    model.graph.input[0].CopyFrom(onnx_graph.image_value(deployment, INPUT_NAME))
    model.graph.output[0].CopyFrom(onnx_graph.image_value(deployment, OUTPUT_NAME))
    return model


def write(deployment: Deployment, path: Path) -> None:
    model = onnx_graph.build(deployment) if deployment.network else _converted(deployment)
    if deployment.options.precision == "float16":
        onnx_rewrites.halve_convolutions(model.graph, deployment.is_learnt)
    if deployment.options.precision == "int8":
        onnx_rewrites.store_kernels_as_int8(model.graph, deployment.is_learnt)
    model = onnx_rewrites.without_unused(model)
    metadata = {key: str(value) for key, value in deployment.metadata.items() if value is not None}
    onnx.helper.set_model_props(model, metadata)
    onnx.checker.check_model(model, full_check=True)
    path.write_bytes(model.SerializeToString())


def runner(path: Path) -> Run:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = core_count()
    session = onnxruntime.InferenceSession(path.read_bytes(), options, ["CPUExecutionProvider"])
    return lambda image, **more: session.run([OUTPUT_NAME], {INPUT_NAME: image, **more})[0]

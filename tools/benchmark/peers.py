"""The peers, from RGB bytes to RGB bytes, on the runtimes that they are published for."""

from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
import onnxruntime

from keras_symsr.cores import core_count

type Upscale = Callable[[np.ndarray], np.ndarray]


def onnx_session(path: Path) -> onnxruntime.InferenceSession:
    """With all cores and all graph optimisations."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = core_count()
    return onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])


def on_onnx_runtime(path: Path) -> Upscale:
    """With OpenCV's fast conversions on both sides."""
    session = onnx_session(path)

    def upscale(image: np.ndarray) -> np.ndarray:
        colour = image if image.ndim == 3 else cv2.cvtColor(image, cv2.COLOR_GRAY2RGB)
        white, depth = (255, cv2.CV_8U) if image.dtype == np.uint8 else (65535, cv2.CV_16U)
        batch = cv2.dnn.blobFromImage(colour if white == 255 else colour.astype(np.float32), 1 / white)
        planes = session.run(None, {"lr": batch})[0][0][: 3 if image.ndim == 3 else 1]
        return cv2.merge([cv2.addWeighted(plane, white, plane, 0, 0, dtype=depth) for plane in planes])

    return upscale


def on_opencv(path: Path) -> Upscale:
    superres = getattr(cv2, "dnn_superres", None)
    if superres is None:
        raise SystemExit("OpenCV's models need: pip install 'opencv-contrib-python-headless<5'")
    name, scale = path.stem.split("_x")
    network = superres.DnnSuperResImpl_create()
    network.readModel(str(path))
    network.setModel(name.split("-")[0].lower(), int(scale))
    return lambda image: cv2.cvtColor(network.upsample(cv2.cvtColor(image, cv2.COLOR_RGB2BGR)), cv2.COLOR_BGR2RGB)


def as_tflite(path: Path) -> bytes:
    """An ONNX peer's own layers, channels last, as TensorFlow's converter makes them: ECBSR, ETDS or ABPN."""
    import onnx
    import tensorflow as tf

    graph, scale = onnx.load(path).graph, int(path.stem[-1])
    constants = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
    # ONNX has a pixel's sub-pixels by colour, and TensorFlow by place. The last convolution takes that on.
    order = np.arange(3 * scale**2).reshape(3, -1).T.ravel()
    last = [node for node in graph.node if node.op_type == "Conv"][-1]

    def run(image: tf.Tensor) -> dict[str, tf.Tensor]:
        x = image
        for node in graph.node:
            given = [constants[name] for name in node.input if name in constants]
            if node.op_type == "Conv":
                kernel, bias = (array[order] if node == last else array for array in given)
                x = tf.nn.bias_add(tf.nn.conv2d(x, kernel.transpose(2, 3, 1, 0), 1, "SAME"), bias)
            elif node.op_type == "Relu":
                x = tf.nn.relu(x)
            elif node.op_type == "PRelu":
                x = tf.nn.relu(x) + -given[0].ravel() * tf.nn.relu(-x)
            elif node.op_type == "Add":
                x += tf.concat([image] * scale**2, axis=3)
        return {"upscaled": tf.nn.depth_to_space(x, scale)}

    module = tf.Module()
    module.run = tf.function(run, input_signature=[tf.TensorSpec((None, None, None, 3), name="image")], autograph=False)
    return tf.lite.TFLiteConverter.from_concrete_functions([module.run.get_concrete_function()], module).convert()

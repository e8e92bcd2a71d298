"""The peers, from RGB bytes to RGB bytes, on the runtimes that they are published for."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeAlias

import cv2
import numpy as np
import onnxruntime

from keras_symsr.cores import core_count

Upscale: TypeAlias = Callable[[np.ndarray], np.ndarray]


def on_onnx_runtime(path: Path) -> Upscale:
    """All cores and all graph optimisations, with OpenCV's fast conversions on both sides."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = core_count()
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])

    def upscale(image: np.ndarray) -> np.ndarray:
        colour = image if image.ndim == 3 else cv2.cvtColor(image, cv2.COLOR_GRAY2RGB)
        planes = session.run(None, {"lr": cv2.dnn.blobFromImage(colour, 1 / 255)})[0][0]
        as_bytes = [
            cv2.addWeighted(plane, 255, plane, 0, 0, dtype=cv2.CV_8U) for plane in planes[: 3 if image.ndim == 3 else 1]
        ]
        return cv2.merge(as_bytes)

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

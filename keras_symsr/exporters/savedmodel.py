"""TensorFlow's SavedModel."""

import json
from pathlib import Path

import tensorflow as tf

from keras_symsr.exporters.deployment import Deployment
from keras_symsr.exporters.options import METADATA_NAME, OUTPUT_NAME, Run
from keras_symsr.exporters.tensorflow_graph import frozen_module


def write(deployment: Deployment, path: Path) -> None:
    module = frozen_module(deployment)
    tf.saved_model.save(module, str(path), {"serve": module.named, "serving_default": module.named})
    (path / "assets.extra").mkdir()
    (path / "assets.extra" / f"{METADATA_NAME}.json").write_text(json.dumps(deployment.metadata))


def runner(path: Path) -> Run:
    loaded = tf.saved_model.load(str(path))
    return lambda image, **more: loaded.signatures["serving_default"](image=image, **more)[OUTPUT_NAME].numpy()

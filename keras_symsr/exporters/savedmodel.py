"""TensorFlow's SavedModel."""

import json
from collections.abc import Callable
from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

from keras_symsr.exporters.deployment import Deployment
from keras_symsr.exporters.options import INPUT_NAME, METADATA_NAME, OUTPUT_NAME


def frozen_module(deployment: Deployment) -> tf.Module:
    """With the weights as constants, which TensorFlow can fuse and pre-pack."""
    frozen = convert_variables_to_constants_v2(deployment.named_function().get_concrete_function())
    module = tf.Module()
    module.serve = tf.function(lambda image: frozen(image)[0], input_signature=[deployment.spec], autograph=False)
    module.named = tf.function(
        lambda image: {OUTPUT_NAME: module.serve(image)}, input_signature=[deployment.spec], autograph=False
    )
    return module


def write(deployment: Deployment, path: Path) -> None:
    module = frozen_module(deployment)
    tf.saved_model.save(module, str(path), {"serve": module.named, "serving_default": module.named})
    (path / "assets.extra").mkdir()
    (path / "assets.extra" / f"{METADATA_NAME}.json").write_text(json.dumps(deployment.metadata))


def runner(path: Path) -> Callable[[np.ndarray], np.ndarray]:
    loaded = tf.saved_model.load(str(path))
    return lambda batch: loaded.signatures["serving_default"](**{INPUT_NAME: tf.constant(batch)})[OUTPUT_NAME].numpy()

"""python run_savedmodel.py MODEL_FOLDER IN.png OUT.png [STRENGTH]"""

import json
import sys
from pathlib import Path

import tensorflow as tf
from tiling import upscale_file

loaded = tf.saved_model.load(sys.argv[1])
metadata = json.loads(Path(sys.argv[1], "assets.extra", "keras_symsr.json").read_text())
upscale_file(loaded.serve, loaded.serve.input_signature[0].shape, metadata)

"""python run_savedmodel.py MODEL_FOLDER IN.png OUT.png"""

import sys

import numpy as np
import tensorflow as tf
from PIL import Image

model, source, target = sys.argv[1:]
image = np.asarray(Image.open(source).convert("RGB"), np.float32)[None] / 255
loaded = tf.saved_model.load(model)
upscaled = loaded.serve(image).numpy()
Image.fromarray(np.rint(upscaled[0].clip(0, 1) * 255).astype(np.uint8)).save(target)

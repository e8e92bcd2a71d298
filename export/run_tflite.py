"""python run_tflite.py MODEL.tflite IN.png OUT.png"""

import sys

import numpy as np
from ai_edge_litert.interpreter import Interpreter
from PIL import Image

model, source, target = sys.argv[1:]
image = np.asarray(Image.open(source).convert("RGB"), np.float32)[None] / 255
upscaled = Interpreter(model).get_signature_runner()(image=image)["upscaled"]
Image.fromarray(np.rint(upscaled[0].clip(0, 1) * 255).astype(np.uint8)).save(target)

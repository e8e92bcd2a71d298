"""python run_onnx.py MODEL.onnx IN.png OUT.png"""

import sys

import numpy as np
import onnxruntime
from PIL import Image

model, source, target = sys.argv[1:]
image = np.asarray(Image.open(source).convert("RGB"), np.float32)[None] / 255
upscaled = onnxruntime.InferenceSession(model).run(["upscaled"], {"image": image})[0]
Image.fromarray(np.rint(upscaled[0].clip(0, 1) * 255).astype(np.uint8)).save(target)

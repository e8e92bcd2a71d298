"""python run_onnx.py MODEL.onnx IN.png OUT.png [STRENGTH]"""

import sys

import onnxruntime
from tiling import upscale_file

session = onnxruntime.InferenceSession(sys.argv[1])
metadata = session.get_modelmeta().custom_metadata_map
upscale_file(lambda **inputs: session.run(["upscaled"], inputs)[0], session.get_inputs()[0].shape, metadata)

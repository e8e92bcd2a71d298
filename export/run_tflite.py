"""python run_tflite.py MODEL.tflite IN.png OUT.png [STRENGTH]"""

import json
import sys
from pathlib import Path

from ai_edge_litert.interpreter import Interpreter
from ai_edge_litert.schema_py_generated import ModelT
from tiling import upscale_file

content = Path(sys.argv[1]).read_bytes()
model = ModelT.InitFromPackedBuf(content)
entry = next(entry for entry in model.metadata if entry.name == b"keras_symsr")
metadata = json.loads(bytes(model.buffers[entry.buffer].data))
signature = Interpreter(model_content=content).get_signature_runner()
shape = signature.get_input_details()["image"]["shape_signature"].tolist()
upscale_file(lambda **inputs: signature(**inputs)["upscaled"], shape, metadata)

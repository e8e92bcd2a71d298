"""Times our presets beside the peers.

python -m tools.benchmark PEERS DATA [--only PART] [--write]
"""

import argparse
import importlib
import subprocess
import sys
from pathlib import Path

from keras_symsr.cli.train import use_fast_training_kernels
from tools.doc_tables import publish

PARTS = "against_peers", "interfaces", "exports", "commands", "training"

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("peers", type=Path, help="a folder with onnx/NAME_xS.onnx and opencv/NAME_xS.pb")
parser.add_argument("data", type=Path, help="a folder with Set14/ and BSD100/, to score the peers on")
parser.add_argument("--only", choices=PARTS)
parser.add_argument("--rounds", type=int, default=3)
parser.add_argument("--write", action="store_true", help="update docs/speed.md and its plot")
arguments = parser.parse_args()

if arguments.only is None:
    # A process for each part, since each needs TensorFlow set up as its users would have it.
    for part in PARTS:
        subprocess.run([sys.executable, "-m", "tools.benchmark", *sys.argv[1:], "--only", part], check=True)
else:
    if arguments.only == "training":
        use_fast_training_kernels()
    module = importlib.import_module(f"tools.benchmark.{arguments.only}")
    for name, text in module.run(arguments.peers, arguments.data, arguments.rounds, arguments.write).items():
        publish("docs/speed.md", name, text, arguments.write)

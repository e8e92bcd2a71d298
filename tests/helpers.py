import subprocess
import sys
import zlib
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image

from export.export_zoo import asymmetry as asymmetry
from keras_symsr.exporters.content import SAMPLE

ROOT = Path(__file__).resolve().parent.parent
SHARED = ROOT.parent / "shared"
QUICK = "symsr_tiny_x2"
COMMAND = [sys.executable, "-m", "keras_symsr"]


@cache
def sample():
    return np.asarray(Image.open(SAMPLE))


def noise(*shape, seed=0):
    return np.random.default_rng(seed).random(shape, np.float32)


def cli(*arguments, **options):
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, **options)


def python(code):
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


def lively(model):
    """An untrained model adds almost nothing to bicubic, which would hide its faults."""
    for weight in model.weights:
        if "head" in weight.path and model.residual:
            weight.assign(weight * 20)
    return model


def levels_apart(a, b):
    return np.abs(np.asarray(a).astype(float) - np.asarray(b)).max()


def foreign_network():
    """An upscaler as a user would write it."""
    import keras

    keras.utils.set_random_seed(1)
    return keras.Sequential(
        [
            keras.Input((None, None, 3)),
            keras.layers.Conv2D(8, 3, padding="same"),
            keras.layers.PReLU(keras.initializers.Constant(0.2), shared_axes=(1, 2)),
            keras.layers.Conv2DTranspose(3, 4, strides=2, padding="same"),
        ]
    )


def xmp_packet(attributes, body=""):
    return (
        '<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        f'<rdf:Description rdf:about="" {attributes}>{body}</rdf:Description></rdf:RDF></x:xmpmeta>'
    ).encode()


def png_chunk(name, body):
    return len(body).to_bytes(4) + name + body + zlib.crc32(name + body).to_bytes(4)


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}

import subprocess
import sys

import pytest
from PIL import Image

import keras_symsr
from tests.helpers import QUICK, ROOT, foreign_network, levels_apart, sample

SCRIPTS = {"": "run_savedmodel.py", ".tflite": "run_tflite.py", ".onnx": "run_onnx.py"}
WITHOUT_THE_PACKAGE = """
import os, runpy, sys
sys.modules["keras_symsr"], script = None, sys.argv.pop(1)
sys.path[0] = os.path.dirname(script)
runpy.run_path(script, run_name="__main__")
"""


def run_example(model, picture, *more):
    source, target = model.with_name("in.png"), model.with_name("out.png")
    Image.fromarray(picture).save(source)
    command = [
        sys.executable,
        "-c",
        WITHOUT_THE_PACKAGE,
        ROOT / "export" / SCRIPTS[model.suffix],
        model,
        source,
        target,
    ]
    return subprocess.run([*command, *more], capture_output=True, text=True), target


@pytest.mark.parametrize(
    ("ending", "options"),
    [
        ("", {"shape": (90, 120)}),
        (".tflite", {}),
        (".tflite", {"shape": (40, 56), "dtype": "uint8"}),
        (".tflite", {"shape": (160, 400)}),
        (".onnx", {}),
        (".onnx", {"shape": (40, 56), "layout": "nchw", "channels": 1}),
    ],
)
def test_an_example_enlarges_the_whole_picture_without_the_package(tmp_path, ending, options):
    picture = sample()[:75].repeat(2, axis=1)[:, :301]
    picture = picture[..., 1] if "channels" in options else picture
    finished, result = run_example(keras_symsr.export(QUICK, tmp_path / f"model{ending}", **options).path, picture)
    assert finished.returncode == 0, finished.stderr
    assert levels_apart(Image.open(result), keras_symsr.upscale(picture, QUICK)) <= 1


@pytest.mark.parametrize("ending", SCRIPTS)
def test_an_example_passes_the_strength_on(tmp_path, ending):
    picture, name = sample()[:40, 90:140], "symsr_photo_fast_x2"
    _, result = run_example(keras_symsr.export(name, tmp_path / f"model{ending}", denoise="input").path, picture, "20")
    assert levels_apart(Image.open(result), keras_symsr.upscale(picture, name, denoise=20)) <= 1


def test_a_fixed_size_with_no_known_halo_is_refused_for_another_size(tmp_path):
    model = keras_symsr.export(foreign_network(), tmp_path / "model.tflite", shape=(20, 30)).path
    finished, result = run_example(model, sample())
    assert "takes 30x20 only" in finished.stderr
    assert not result.exists()

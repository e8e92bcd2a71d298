import resource

import pytest
from PIL import Image

import keras_symsr
from keras_symsr.exporters.content import SAMPLE
from tests.helpers import QUICK, cli, python


def test_list_names_every_preset():
    assert [line.split()[0] for line in cli("list").stdout.splitlines()[1:]] == keras_symsr.list_models()


def test_help_loads_nothing_heavy():
    code = "import sys; from keras_symsr.cli.main import _parser; _parser([]).format_help(); print(*sys.modules)"
    assert {"numpy", "keras", "PIL"}.isdisjoint(python(code).split())


def test_upscale_is_silent(tmp_path):
    result = cli("upscale", SAMPLE, "-o", f"{tmp_path}/new/", "--scale", "3")
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")
    assert Image.open(tmp_path / "new" / "sample.png").size == (768, 768)


def test_tensorflows_logs_do_not_reach_the_user(tmp_path):
    result = cli("export", QUICK, "-o", tmp_path / "m.tflite", "--size", "30x20", "--grey", "--uint8")
    assert (result.returncode, result.stderr, result.stdout.count("\n")) == (0, "", 1)
    assert all(word in result.stdout for word in ("kB", "largest error", "dB lost", "ms at 30x20"))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["upscale", "missing.png", "-o", "out.png"], "missing.png: no such file"),
        (["upscale", __file__, "-o", "out.png"], "not an image"),
        (["upscale", SAMPLE, "-o", "out.xyz"], "cannot write .xyz"),
        (["upscale", SAMPLE, "-o", "out.png", "-m", "symsr_smal_x2"], "symsr_small_x2"),
        (["upscale", SAMPLE, "-o", "out.png", "-m", SAMPLE], "not a .keras model"),
        (["upscale", SAMPLE, "-o", "out.png", "--scale", "nan"], "scale"),
        (["upscale", SAMPLE], "--output"),
        (["train", "missing.toml"], "missing.toml: No such file"),
        (["train", "--data", "missing", "-o", "m.keras"], "missing: no such folder"),
        (["evaluate", QUICK, "--data", "."], "no images"),
        (["export", QUICK, "-o", "m.onnx", "--precision", "int8"], "calibration"),
        (["calibrate", SAMPLE, "-o", "m.keras"], "no dpi tag"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(tmp_path, arguments, cause):
    result = cli(*arguments, cwd=tmp_path)
    assert result.returncode in (1, 2)
    assert result.stderr.count("\n") == 1
    assert cause in result.stderr
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("ending", ["png", "jpg", "tif", "webp"])
def test_a_write_that_runs_out_of_room_keeps_the_old_file(tmp_path, ending):
    output = tmp_path / f"out.{ending}"
    output.write_text("old")
    arguments = "upscale", SAMPLE, "-o", output, "-m", QUICK, "--overwrite"
    result = cli(*arguments, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20000, 20000)))
    assert (result.returncode, result.stderr) == (1, f"keras-symsr: {output}: File too large\n")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]

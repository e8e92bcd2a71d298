import io
import os
import resource
import shutil
import subprocess

import pytest
from PIL import Image

import keras_symsr
from keras_symsr.exporters.content import SAMPLE
from tests.helpers import COMMAND, QUICK, cli, python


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
        (["upscale"], "INPUT"),
        (["upscale", SAMPLE, SAMPLE, "-o", "out.png"], "need a folder"),
        (["upscale", SAMPLE, "-o", "out.jpg", "--bilevel"], "cannot be 1-bit"),
        (["upscale", SAMPLE, "-o", "out.jpg", "--quality", "0"], "quality"),
        (["upscale", SAMPLE, "-o", "out.pdf"], "PNG cannot be written as PDF"),
        (["train", "missing.toml"], "missing.toml: No such file"),
        (["train", "--data", "missing", "-o", "m.keras"], "missing: no such folder"),
        (["evaluate", QUICK, "--data", "."], "no images"),
        (["export", QUICK, "-o", "m.onnx", "--precision", "int8", "--calibration", "."], "no images"),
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


def test_pipes_carry_a_picture_in_and_out(tmp_path):
    def piped(*arguments, content=None):
        command = [*COMMAND, "upscale", "-", "-m", QUICK, *arguments]
        return subprocess.run(command, input=content or SAMPLE.read_bytes(), capture_output=True, cwd=tmp_path)

    assert piped("-o", "x.png").returncode == 0
    assert piped().stdout == (tmp_path / "x.png").read_bytes()
    assert Image.open(io.BytesIO(piped("-o", "-", "--format", "jpg").stdout)).format == "JPEG"
    assert piped(content=SAMPLE.read_bytes()[:900]).stderr == b"keras-symsr: <stdin>: the file is truncated\n"


@pytest.mark.parametrize("arguments", [["list"], ["upscale", SAMPLE, "-o", "-", "-m", QUICK]])
def test_a_closed_pipe_is_silent(arguments):
    reading, writing = os.pipe()
    os.close(reading)
    result = subprocess.run([*COMMAND, *arguments], stdout=writing, stderr=subprocess.PIPE)
    assert (result.returncode, result.stderr) == (141, b"")


def test_dates_and_quality_on_request(tmp_path):
    source = shutil.copy(SAMPLE, tmp_path)
    os.utime(source, (1117627200, 1117627200))
    assert (
        cli("upscale", source, "-o", tmp_path / "a.jpg", "-m", QUICK, "--keep-dates", "--quality", "50").returncode == 0
    )
    assert (tmp_path / "a.jpg").stat().st_mtime == 1117627200
    assert Image.open(tmp_path / "a.jpg").quantization[0][0] == 16


def test_a_name_that_the_console_cannot_show_is_escaped(tmp_path):
    source = shutil.copy(SAMPLE, tmp_path / "写真.png")
    result = cli("upscale", source, "-m", QUICK, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.endswith("\\u5199\\u771f_x2.png\n")

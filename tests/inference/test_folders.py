import shutil
import subprocess
import time

import pytest
from PIL import Image

from keras_symsr import InputError, upscale_folder
from tests.helpers import COMMAND, QUICK, cli, sample


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def names(paths):
    return sorted(path.name for path in paths)


def test_the_tree_is_mirrored_past_bad_files_and_other_files(photos, tmp_path):
    (photos / "été 2020").mkdir()
    Image.open(photos / "0.png").save(photos / "été 2020" / "a [1].JPG")
    (photos / "notes.txt").write_text("not an image")
    (photos / "._0.png").write_text("a resource fork")
    (photos / "1.png").write_bytes((photos / "1.png").read_bytes()[:900])
    result = cli("upscale", photos, "-o", tmp_path / "out", "-m", QUICK)
    assert (result.returncode, result.stdout) == (1, "4 written, 0 up to date, 1 failed\n")
    assert result.stderr == f"keras-symsr: {photos / '1.png'}: the file is truncated\n"
    assert set(contents(tmp_path / "out")) == {".keras-symsr.jsonl", "0.png", "2.png", "3.png", "été 2020/a [1].JPG"}
    assert Image.open(tmp_path / "out" / "été 2020" / "a [1].JPG").size == (180, 144)


def test_a_rerun_redoes_only_what_changed(photos, tmp_path):
    out = tmp_path / "out"
    upscale_folder(photos, out, QUICK)
    assert upscale_folder(photos, out, QUICK).written == []
    shutil.copy2(photos / "3.png", photos / "0.png")
    (out / "1.png").unlink()
    assert names(upscale_folder(photos, out, QUICK).written) == ["0.png", "1.png"]
    assert len(upscale_folder(photos, out, "symsr_small_x2").written) == 4
    assert len(upscale_folder(photos, out, QUICK).written) == 4


def test_unrelated_and_edited_files_are_not_overwritten(photos, tmp_path):
    out = tmp_path / "out"
    upscale_folder(photos, out, QUICK)
    (out / "2.png").write_bytes(b"retouched")
    assert names(upscale_folder(photos, out, "symsr_small_x2").failures) == ["2.png"]
    assert (out / "2.png").read_bytes() == b"retouched"
    assert names(upscale_folder(photos, out, "symsr_small_x2", overwrite=True).written) == ["2.png"]


def test_inputs_are_never_overwritten(photos):
    (photos / "photos").mkdir()
    shutil.copy(photos / "1.png", photos / "photos" / "0.png")
    before = contents(photos)
    assert names(upscale_folder(photos, photos.parent, QUICK, overwrite=True).failures) == ["0.png"]
    with pytest.raises(InputError, match="other than the input"):
        upscale_folder(photos, photos, QUICK, overwrite=True)
    assert contents(photos) == before


def test_results_inside_the_input_are_not_upscaled_again(photos):
    upscale_folder(photos, photos / "x2", QUICK)
    assert len(upscale_folder(photos, photos / "x2", QUICK).up_to_date) == 4
    assert len(upscale_folder(photos, photos / "x3", "symsr_tiny_x3").written) == 4


def test_two_inputs_never_meet_in_one_output(photos, tmp_path):
    Image.open(photos / "1.png").save(photos / "0.jpg")
    report = upscale_folder(photos, tmp_path / "out", QUICK, format="png")
    assert names(report.written) == ["0.jpg.png", "0.png", "1.png", "2.png", "3.png"]


def test_killed_runs_end_with_the_files_of_an_unbroken_one(tmp_path, rng):
    source, broken = tmp_path / "in", tmp_path / "broken"
    source.mkdir()
    for n in range(45):
        Image.fromarray(sample()[n:]).save(source / f"{n}.{('png', 'jpg', 'tif')[n % 3]}")
    upscale_folder(source, tmp_path / "whole", QUICK)
    for finished in (1, 8, 16, 24):
        process = subprocess.Popen([*COMMAND, "upscale", source, "-o", broken, "-m", QUICK])
        while process.poll() is None and len(list(broken.glob("[0-9]*"))) < finished:
            time.sleep(0.002)
        time.sleep(rng.uniform(0, 0.03))
        process.kill()
        process.wait()
    assert cli("upscale", source, "-o", broken, "-m", QUICK).returncode == 0
    assert contents(broken) == contents(tmp_path / "whole")

import multiprocessing
import os
import shutil
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest
import tifffile
from PIL import Image

import keras_symsr
from keras_symsr import InputError, upscale_folder
from keras_symsr.presets.records import model_file
from tests.helpers import QUICK, cli, contents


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


def test_an_original_inside_the_output_is_never_replaced(photos):
    (photos / "2021").mkdir()
    shutil.copy(photos / "1.png", photos / "2021" / "0.png")
    for _ in range(2):
        report = upscale_folder(photos, photos / "2021", QUICK, overwrite=True)
        assert list(report.failures) == [photos / "0.png"]
        assert (photos / "2021" / "0.png").read_bytes() == (photos / "1.png").read_bytes()


def test_nothing_that_may_be_a_picture_is_passed_over(photos, tmp_path, monkeypatch):
    for name in ("a.CR3", "b.psd", "c.svg", "d.avi", "e.pdf"):
        (photos / name).write_bytes(b"something other than a picture of ours")
    os.mkfifo(photos / "pipe.png")
    (photos / "loop").symlink_to(photos)
    (photos / "self.png").symlink_to("self.png")
    (photos / "locked").mkdir()
    (tmp_path / "elsewhere").mkdir()
    (photos / "linked").symlink_to(tmp_path / "elsewhere")
    shutil.copy(photos / "0.png", tmp_path / "elsewhere" / "no ending")
    tifffile.imwrite(photos / "int64.tif", np.arange(20).reshape(4, 5))
    listdir = os.listdir

    def unless_locked(path):
        if str(path).endswith("locked"):
            raise PermissionError(13, "Permission denied", str(path))
        return listdir(path)

    monkeypatch.setattr(os, "listdir", unless_locked)
    report = upscale_folder(photos, tmp_path / "out", QUICK)
    assert names(report.failures) == [
        "a.CR3",
        "b.psd",
        "c.svg",
        "d.avi",
        "e.pdf",
        "locked",
        "loop",
        "pipe.png",
        "self.png",
    ]
    assert "camera raw" in report.failures[photos / "a.CR3"]
    assert names(report.written) == ["0.png", "1.png", "2.png", "3.png", "int64.tif", "no ending"]


def test_models_with_equal_weights_are_told_apart(photos, tmp_path):
    for reduction, written in (("mean", 4), ("mean", 0), ("median", 4)):
        model = keras_symsr.DihedralEnsemble(keras_symsr.load("fsrcnn_s_x2"), reduction)
        assert len(upscale_folder(photos, tmp_path / "out", model).written) == written


def test_several_inputs_go_into_one_folder_by_their_names(photos, tmp_path):
    loose = [shutil.copy(photos / name, tmp_path) for name in ("0.png", "1.png")]
    result = cli("upscale", *loose, photos, "missing.png", "-o", tmp_path / "out", "-m", QUICK)
    assert (result.returncode, result.stdout) == (1, "6 written, 0 up to date, 1 failed\n")
    assert {"0.png", "1.png", "photos/3.png"} < set(contents(tmp_path / "out"))
    with pytest.raises(InputError, match="would have one result"):
        upscale_folder([photos / "0.png", tmp_path / "out" / "0.png"], tmp_path / "other", QUICK)


def test_without_a_name_the_result_is_beside_the_input(photos):
    assert cli("upscale", photos, photos / "0.png", "-m", "symsr_tiny", "--scale", "1.5").returncode == 0
    assert (photos.with_name("photos_x1.5") / "3.png").is_file()
    assert Image.open(photos / "0_x1.5.png").size == (135, 108)


def test_any_executor_gives_the_same_bytes_with_bounded_work_in_flight(photos, tmp_path, monkeypatch):
    shutil.copy(model_file(QUICK), tmp_path / "mine.keras")
    upscale_folder(photos, tmp_path / "plain", tmp_path / "mine.keras")
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as executor:
        # The workers are then in another folder than this process.
        list(executor.map(abs, range(9)))
        monkeypatch.chdir(tmp_path)
        futures, submit = [], executor.submit

        def counted(*call):
            assert sum(not future.done() for future in futures) < 2
            futures.append(submit(*call))
            return futures[-1]

        monkeypatch.setattr(executor, "submit", counted)
        report = upscale_folder("photos", "pooled", "mine.keras", executor=executor, in_flight=2)
    assert (len(report.written), len(futures)) == (4, 4)
    assert contents(tmp_path / "pooled") == contents(tmp_path / "plain")

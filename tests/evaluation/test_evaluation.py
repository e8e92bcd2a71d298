import csv
import importlib.util
import json

import numpy as np
import pytest
from PIL import Image

import keras_symsr
from keras_symsr import InputError
from keras_symsr.imaging.resize import degrade
from tests.helpers import QUICK, cli


@pytest.mark.parametrize(("scale", "published"), [(2, 33.68), (3, 30.40), (4, 28.43)])
def test_bicubic_on_set5(shared, scale, published):
    assert keras_symsr.evaluate([], shared / "data" / "Set5", scale=scale).means[0].psnr == pytest.approx(
        published, abs=0.01
    )


def test_scores_equal_the_reference_protocols(shared):
    spec = importlib.util.spec_from_file_location("protocol", shared / "reference" / "protocol.py")
    protocol, folder = importlib.util.module_from_spec(spec), shared / "data" / "Set5"
    spec.loader.exec_module(protocol)
    expected = protocol.psnr(lambda low: keras_symsr.upscale(low, QUICK), 2, sorted(folder.iterdir()))
    assert keras_symsr.evaluate(QUICK, folder).means[1].psnr == pytest.approx(expected, abs=0.002)


def test_paired_folders_score_as_their_own_reductions_do(photos, tmp_path):
    (tmp_path / "low").mkdir()
    for path in photos.iterdir():
        Image.fromarray(degrade(np.asarray(Image.open(path)), 2)[0]).save(tmp_path / "low" / f"{path.stem}x2.bmp")
    assert keras_symsr.evaluate(QUICK, photos, low=tmp_path / "low").rows == keras_symsr.evaluate(QUICK, photos).rows
    with pytest.raises(InputError, match="not 3 times"):
        keras_symsr.evaluate("symsr_tiny_x3", photos, low=tmp_path / "low")


def test_the_three_formats_agree_and_names_stay_text(photos):
    (photos / "0.png").rename(photos / "=1+1,.png")
    table, as_csv, as_json = (
        cli("evaluate", QUICK, "--data", photos, "--format", f).stdout for f in ("table", "csv", "json")
    )
    rows, (bicubic, model) = list(csv.DictReader(as_csv.splitlines())), json.loads(as_json)["means"]
    assert (bicubic["model"], len(rows), rows[6]["image"]) == ("bicubic", 10, "'=1+1,.png")
    assert float(rows[-1]["psnr"]) == pytest.approx(model["psnr"], abs=1e-4)
    assert model["psnr"] > bicubic["psnr"] + 1
    assert f"{model['psnr']:.2f}" in table
    assert "studio-range Y" in table


def test_compare_shows_the_crop_that_was_asked_for(photos):
    sheet = np.asarray(keras_symsr.compare(photos / "0.png", [QUICK], crop=(30, 20, 24, 24)))
    expected = keras_symsr.upscale(np.asarray(Image.open(photos / "0.png")), QUICK)[40:88, 60:108]
    assert np.abs(sheet[-288::6, -288::6] - expected.astype(int)).max() <= 1
    with pytest.raises(InputError, match="share one scale"):
        keras_symsr.compare(photos / "0.png", [QUICK, "symsr_tiny_x3"])

import html
import re
import shlex

import cv2
import numpy as np
import pytest

import keras_symsr
from keras_symsr import InputError, models
from keras_symsr.scanner import SimulatedScanner, measures, tuned_methods
from tests.helpers import sample


def error_ratio(model, scene):
    low, high = (SimulatedScanner().scan(scene, 400, dpi, seed=9, aligned=True) / np.float32(255) for dpi in (200, 400))
    return np.mean((keras_symsr.upscale(low, model) - high) ** 2) / np.mean(
        (measures.by_bicubic(low[None])[0] - high) ** 2
    )


def test_the_default_beats_bicubic_on_unseen_scenes_and_reports(scans, tmp_path):
    scans[2].rename(scans[2].with_name("<script>.png"))
    model = tmp_path / "<i>my $(scanner).keras"
    result = keras_symsr.calibrate(scans[0].parent, model, steps=60, progress=False)
    photo = cv2.resize(sample()[..., 1], (400, 400), interpolation=cv2.INTER_CUBIC)
    assert error_ratio(model, photo) < 0.7
    assert error_ratio(model, photo // 12) < 1
    assert error_ratio(model, cv2.GaussianBlur(photo, (0, 0), 12)) < 1
    report = result.report.read_text()
    assert re.search(f"Calibration worked.*{1 - result.ratio:.0%} less error", report)
    command = html.unescape(re.search("<pre>(.*)</pre>", report)[1])
    assert shlex.split(command)[-2:] == ["--model", str(model)]
    assert all(
        text in report for text in ("&lt;script&gt;.png", "spline", f"{result.method} (saved)", "data:image/png")
    )
    assert "<script>" not in report
    assert "<i>" not in report
    assert keras_symsr.export(model, tmp_path / "mine.onnx").largest_error < 1e-4


def test_the_papers_method_gives_an_ordinary_model(scans, tmp_path):
    result = keras_symsr.calibrate(scans[1:], tmp_path / "mlp.keras", method="mlp", progress=False)
    assert keras_symsr.load(tmp_path / "mlp.keras").count_params() == 414
    assert result.ratio < 1


def test_a_model_that_loses_to_bicubic_is_not_handed_over(scans, tmp_path, monkeypatch):
    for name in ("fit_symsr", "fit_linear"):
        monkeypatch.setattr(tuned_methods, name, lambda *_: models.scanner_mlp(seed=0))
    with pytest.raises(InputError, match="does not beat bicubic"):
        keras_symsr.calibrate(scans, tmp_path / "mine.keras", progress=False)
    assert list(tmp_path.glob("mine*")) == []


def test_edges_match_only_where_they_are():
    step = np.zeros((1, 20, 20))
    step[..., 10], step[..., 11:] = 0.5, 1
    assert measures.measure(step, step).matched_edges == 20
    assert measures.measure(np.roll(step, 3, axis=2), step).matched_edges == 0

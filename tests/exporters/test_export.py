import json
from collections import Counter

import numpy as np
import onnx
import pytest
import tensorflow as tf
from ai_edge_litert import schema_py_generated as schema

import keras_symsr
from export.export_zoo import on_opencv, on_openvino, runner
from keras_symsr import InputError, export
from keras_symsr.exporters import onnx as onnx_exporter
from keras_symsr.imaging.metrics import psnr
from tests.helpers import QUICK, asymmetry, foreign_network, levels_apart, noise, sample
from zoo.catalogue import FAMILIES

ENDINGS = ["", ".tflite", ".onnx"]
ONE_OF_EACH_FAMILY = [f"{family}_x{2 + n % 3}" for n, family in enumerate(FAMILIES)] + ["scanner_mlp_x2"]
CLEANER, SPECIALISTS = "symsr_photo_fast_x1", "symsr_photo_fast_x2"


def tflite_operators(path):
    model = schema.ModelT.InitFromPackedBuf(path.read_bytes())
    names = {code: name for name, code in vars(schema.BuiltinOperator).items()}
    return Counter(names[model.operatorCodes[op.opcodeIndex].builtinCode] for op in model.subgraphs[0].operators)


@pytest.mark.parametrize("name", ONE_OF_EACH_FAMILY)
def test_every_format_equals_keras_at_any_size_and_keeps_the_symmetry(name, tmp_path):
    model = keras_symsr.load(name)
    for ending in ENDINGS:
        run = runner(export(model, tmp_path / f"model{ending}").path)
        for batch in (noise(1, 1, 1, 3), noise(2, 3, 14, 3), noise(1, 19, 6, 3)):
            np.testing.assert_allclose(run(batch), model(batch), atol=1e-4)
        assert (asymmetry(run, batch) < 1e-5) == any(mark in name for mark in ("sym", "sef"))


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("reduction", ["mean", "median"])
def test_an_ensemble_around_a_users_network(tmp_path, ending, reduction):
    model, batch = keras_symsr.DihedralEnsemble(foreign_network(), reduction), noise(1, 5, 12, 3)
    np.testing.assert_allclose(runner(export(model, tmp_path / f"model{ending}").path)(batch), model(batch), atol=1e-4)


@pytest.mark.parametrize("name", ["symsr_small_x3", "fsrcnn_x3"])
def test_names_metadata_and_clean_graphs(tmp_path, name):
    for ending in ENDINGS:
        export(name, tmp_path / f"model{ending}")
    model = keras_symsr.load(name)
    activations = sum(layer.name.startswith("prelu") for layer in model.network.layers)
    gates = sum(layer.name.startswith("gate") for layer in model.network.layers)
    expected = {"scale": 3, "halo": model.halo, "value_range": "any"}

    saved = tf.saved_model.load(str(tmp_path / "model"))
    assert saved.serve(noise(1, 2, 3, 3)).shape == (1, 6, 9, 3)
    assert list(saved.signatures["serving_default"](image=noise(1, 2, 3, 3))) == ["upscaled"]
    assert json.loads((tmp_path / "model/assets.extra/keras_symsr.json").read_text()).items() >= expected.items()

    graph = onnx.load(tmp_path / "model.onnx")
    operators = Counter(node.op_type for node in graph.graph.node)
    assert (graph.graph.input[0].name, graph.graph.output[0].name) == ("image", "upscaled")
    assert (operators["LeakyRelu"], operators["Relu"], operators["Neg"]) == (activations + gates, 0, 0)
    assert {(entry.key, entry.value) for entry in graph.metadata_props} >= {(k, str(v)) for k, v in expected.items()}

    lite = schema.ModelT.InitFromPackedBuf((tmp_path / "model.tflite").read_bytes())
    entry = next(entry for entry in lite.metadata if entry.name == b"keras_symsr")
    assert json.loads(bytes(lite.buffers[entry.buffer].data)).items() >= expected.items()
    operators = tflite_operators(tmp_path / "model.tflite")
    assert (operators["LEAKY_RELU"], operators["RELU"], operators["CUSTOM"]) == (activations, 0, 0)


def own_ensemble():
    return keras_symsr.DihedralEnsemble(foreign_network())


@pytest.mark.parametrize(
    ("model", "dtype"),
    [
        (QUICK, "float32"),
        (QUICK, "uint8"),
        ("fsrcnn_s_sef_x3", "float32"),
        ("srcnn_x4", "float32"),
        (CLEANER, "float32"),
        (own_ensemble, "float32"),
    ],
)
def test_fixed_shape_tflite_suits_the_gpu_delegate(tmp_path, capsys, model, dtype):
    path = export(model() if callable(model) else model, tmp_path / "model.tflite", shape=(21, 34), dtype=dtype).path
    assert {"SHAPE", "RANGE", "PACK", "FLOOR_MOD"}.isdisjoint(tflite_operators(path))
    # This runs the delegate's own check of every operator and its arguments.
    tf.lite.experimental.Analyzer.analyze(model_path=str(path), gpu_compatibility=True)
    assert "looks compatible with GPU delegate" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("name", "layout"),
    [("symsr_small_x3", "nhwc"), ("fsrcnn_s_sef_x2", "nchw"), ("srcnn_x3", "nchw"), (CLEANER, "nhwc")],
)
def test_fixed_shape_onnx_runs_in_opencv_and_openvino(tmp_path, name, layout):
    path = export(name, tmp_path / "model.onnx", shape=(13, 22), layout=layout).path
    batch, axes = noise(1, 13, 22, 3), (0, 3, 1, 2) if layout == "nchw" else (0, 1, 2, 3)
    expected, batch = np.transpose(keras_symsr.load(name)(batch), axes), np.ascontiguousarray(batch.transpose(axes))
    for load in (on_opencv, on_openvino):
        np.testing.assert_allclose(load(path)(batch), expected, atol=1e-4)


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("name", [QUICK, "symsr_photo_fast_x3"])
def test_grey_bytes(tmp_path, ending, name):
    run, grey = (
        runner(export(name, tmp_path / f"model{ending}", channels=1, dtype="uint8").path),
        sample()[:30, 80:121, :1],
    )
    result = run(np.ascontiguousarray(grey[None]))[0]
    assert result.dtype == np.uint8
    assert levels_apart(result, keras_symsr.upscale(grey, name, denoise=0)) <= 1


@pytest.mark.parametrize("ending", [".tflite", ".onnx"])
@pytest.mark.parametrize(("precision", "least_psnr"), [("float16", 65), ("int8", 52)])
def test_lower_precision_is_smaller_and_spares_the_picture(tmp_path, photos, ending, precision, least_psnr):
    full = export("symsr_small_x3", tmp_path / f"full{ending}")
    small = export(
        "symsr_small_x3",
        tmp_path / f"small{ending}",
        precision=precision,
        calibration=photos if precision == "int8" else None,
    )
    batch = sample()[None, :50, 70:150] / np.float32(255)
    assert small.size_bytes < 0.75 * full.size_bytes
    assert least_psnr < psnr(runner(small.path)(batch), runner(full.path)(batch), 1) < 120
    np.testing.assert_allclose(runner(small.path)(np.full_like(batch, 0.7)), 0.7, atol=1e-5)


@pytest.mark.parametrize("ending", [".tflite", ".onnx"])
@pytest.mark.parametrize("precision", ["float16", "int8"])
def test_a_users_network_in_lower_precision(tmp_path, ending, precision):
    assert 1e-6 < export(foreign_network(), tmp_path / f"model{ending}", precision=precision).largest_error < 0.02


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("name", [CLEANER, SPECIALISTS])
def test_the_strength_is_fixed_or_a_second_input_for_each_picture(tmp_path, ending, name):
    batch = 0.4 + 0.2 * noise(2, 9, 14, 3)
    kept, cleaned = (np.asarray(keras_symsr.load(name, denoise=strength)(batch)) for strength in (0, 20))
    assert np.abs(kept - cleaned).max() > 0.01
    for strength, expected in ((0, kept), (20, cleaned)):
        report = export(name, tmp_path / f"{strength}{ending}", denoise=strength)
        np.testing.assert_allclose(runner(report.path)(batch), expected, atol=1e-4)
    run = runner(export(name, tmp_path / f"b{ending}", denoise="input").path)
    np.testing.assert_allclose(run(batch, denoise=np.float32([0, 20])), [kept[0], cleaned[1]], atol=1e-4)


@pytest.mark.parametrize("denoise", [5, "input"])
def test_a_strength_is_refused_for_a_model_that_has_none(tmp_path, denoise):
    with pytest.raises(InputError, match="no strength"):
        export(QUICK, tmp_path / "model.onnx", denoise=denoise)


def test_a_failed_check_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch):
    path, honest = tmp_path / "model.onnx", onnx_exporter.runner
    path.write_text("old")
    monkeypatch.setattr(onnx_exporter, "runner", lambda file: lambda batch: honest(file)(batch) + 2e-4)
    with pytest.raises(InputError, match="already exists"):
        export(QUICK, path)
    with pytest.raises(InputError, match="failed its check"):
        export(QUICK, path, overwrite=True)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_only_a_savedmodel_folder_is_ever_replaced(tmp_path, photos):
    with pytest.raises(InputError, match="not a SavedModel"):
        export(QUICK, photos, overwrite=True)
    export(QUICK, tmp_path / "model")
    assert runner(export("symsr_tiny_x3", tmp_path / "model", overwrite=True).path)(noise(1, 2, 2, 3)).shape[1] == 6

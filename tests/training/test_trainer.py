import io
import json
import logging
import os
import resource
import signal
import socket
import subprocess
import time

import keras
import numpy as np
import pytest
from PIL import Image
from scipy import ndimage
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import keras_symsr
from keras_symsr import InputError, Recipe
from keras_symsr.imaging.resize import bicubic
from keras_symsr.training.keras_stepper import KerasStepper
from keras_symsr.training.objective import Plan
from keras_symsr.training.starting_model import starting_model
from tests.helpers import COMMAND, QUICK, asymmetry, cli, noise, python, sample

SMALL = {
    "shape": {"fields": "4a+4d", "depth": 1},
    "batch_size": 4,
    "patch_size": 8,
    "validations": 2,
    "progress": False,
}
FLAGS = ["--shape", "fields=4a+4d", "depth=1", "--batch-size", "4", "--patch-size", "8", "--validations", "2"]


def weights(path):
    return np.concatenate([weight.ravel() for weight in keras_symsr.load(path).get_weights()])


def test_a_run_beats_bicubic_names_unusable_images_and_fills_tensorboard(photos, tmp_path, caplog):
    (photos / "broken.jpg").write_text("some words, and not a picture")
    Image.new("L", (9, 9)).save(photos / "small.png")
    with caplog.at_level(logging.WARNING):
        model = keras_symsr.train(data=photos, output=tmp_path / "m.keras", steps=250, copies=2, synthetic=1, **SMALL)
    assert "broken.jpg: not an image" in caplog.text
    assert "small.png: 9x9" in caplog.text
    assert asymmetry(model, noise(1, 7, 10, 3)) < 1e-5
    ours, bicubic = (EventAccumulator(str(tmp_path / "m.run" / run)).Reload() for run in ("model", "bicubic"))
    assert [event.step for event in ours.Scalars("train/loss")] == [100, 200, 250]
    assert ours.Scalars("train/learning_rate")[1].value == pytest.approx(0.006)
    assert ours.Scalars("validation/psnr")[-1].value > bicubic.Scalars("validation/psnr")[-1].value + 0.5
    assert ours.Scalars("validation/ssim")[-1].value > bicubic.Scalars("validation/ssim")[-1].value
    assert ours.Images("crops/0")[-1].step == 250
    low = noise(7, 10, 3)
    np.testing.assert_allclose(keras_symsr.upscale(low, tmp_path / "m.keras"), model(low[None])[0], atol=1e-4)
    with pytest.raises(InputError, match="already exists"):
        keras_symsr.train(data=photos, output=tmp_path / "m.keras")


def test_an_interrupted_and_then_killed_run_ends_as_an_unbroken_one(photos, tmp_path):
    command = ["train", "--data", str(photos), "--steps", "600", *FLAGS, "-o"]
    checkpoint = tmp_path / "broken.run" / "checkpoint.npz"
    for stop, status in ((signal.SIGINT, 130), (signal.SIGKILL, -9)):
        saved = checkpoint.exists() and checkpoint.stat().st_mtime_ns
        process = subprocess.Popen(
            [*COMMAND, *command, tmp_path / "broken.keras"],
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        while process.poll() is None and saved == (checkpoint.exists() and checkpoint.stat().st_mtime_ns):
            time.sleep(0.01)
        process.send_signal(stop)
        assert process.wait() == status
    with pytest.raises(InputError, match="different steps"):
        keras_symsr.train(data=photos, output=tmp_path / "broken.keras", steps=9, **SMALL)
    assert "resuming at step" in cli(*command, tmp_path / "broken.keras").stderr
    assert cli(*command, tmp_path / "whole.keras").returncode == 0
    np.testing.assert_allclose(weights(tmp_path / "broken.keras"), weights(tmp_path / "whole.keras"), atol=1e-6)


def test_a_preset_can_be_continued_at_another_scale(photos, tmp_path):
    settings = {"start_from": QUICK, "scale": 3, "steps": 1, "learning_rate": 1e-9, "progress": False}
    keras_symsr.train(data=photos, output=tmp_path / "m.keras", **settings)
    bicubic, model = keras_symsr.evaluate(tmp_path / "m.keras", photos).means
    assert model.scale == 3
    assert model.psnr > bicubic.psnr + 0.3


def test_two_devices_take_the_step_that_one_takes(photos, tmp_path):
    output = python(f"""
import keras, numpy as np, tensorflow as tf, keras_symsr
from keras_symsr.training.keras_stepper import KerasStepper
from keras_symsr.training.objective import Plan
from keras_symsr.training.patches import Patches
cpu = tf.config.list_physical_devices("CPU")[0]
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
two = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
x, y = np.random.default_rng(0).random((2, 12, 6, 6, 1), np.float32)
for strategy in (two, tf.distribute.get_strategy()):
    with strategy.scope():
        network = keras.Sequential([keras.Input((None, None, 1)), keras.layers.Conv2D(1, 1, kernel_initializer="ones")])
        stepper = KerasStepper(keras_symsr.models.Upscaler(network, 1, 2), Plan(3, 4, 0.1), strategy)
    print(stepper.fit(Patches(x, y, x[:, :1, :1])), network.get_weights()[0].item())
keras_symsr.train(data={str(photos)!r}, output={str(tmp_path / "m.keras")!r}, steps=200, strategy=two, **{SMALL!r})
""")
    on_two, on_one = np.array(output.split(), float).reshape(2, 2)
    np.testing.assert_allclose(on_two, on_one, rtol=1e-5)
    bicubic, model = keras_symsr.evaluate(tmp_path / "m.keras", photos).means
    assert model.psnr > bicubic.psnr + 0.5


def test_two_workers_from_tf_config_leave_one_model(photos, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
        cluster = {"worker": [f"127.0.0.1:{server.getsockname()[1]}" for server in (first, second)]}
    command = [*COMMAND, "train", "--data", photos, "--steps", "200", *FLAGS, "-o", tmp_path / "m.keras"]
    configs = (json.dumps({"cluster": cluster, "task": {"type": "worker", "index": n}}) for n in (0, 1))
    workers = [subprocess.Popen(command, env=os.environ | {"TF_CONFIG": config}) for config in configs]
    try:
        assert [worker.wait(240) for worker in workers] == [0, 0]
    finally:
        for worker in workers:
            worker.kill()
    bicubic, model = keras_symsr.evaluate(tmp_path / "m.keras", photos).means
    assert model.psnr > bicubic.psnr + 0.5


def test_jax_learns_as_fast_as_tensorflow(monkeypatch):
    code = """
import numpy as np, keras_symsr
from keras_symsr.training.keras_stepper import KerasStepper
from keras_symsr.training.objective import Plan
from keras_symsr.training.patches import Patches
model, rng = keras_symsr.models.symsr(2, "4a+4d", 2, denoises=True), np.random.default_rng(0)
model.network.set_weights([rng.normal(0, 0.3, weight.shape) for weight in model.network.weights])
inputs, levels = rng.random((40, 16, 16, 1), np.float32), rng.random((40, 1, 1, 1), np.float32) / 20
patches = Patches(inputs, inputs[:, 5:-5, 5:-5].repeat(2, 1).repeat(2, 2) - 0.5, levels)
stepper = KerasStepper(model, Plan(30, 4, 0.1, 0.1))
print(*(stepper.fit(patches) for _ in range(3)))
"""
    losses = {}
    for backend in ("tensorflow", "jax"):
        monkeypatch.setenv("KERAS_BACKEND", backend)
        losses[backend] = np.array(python(code).split(), float)
    assert losses["jax"][-1] < 0.4 * losses["jax"][0]
    # The first covariances are singular, so each solver picks other eigenvectors and the steps are not the same.
    np.testing.assert_allclose(losses["jax"], losses["tensorflow"], rtol=0.1)


def test_another_backend_is_refused_by_name(monkeypatch):
    model = keras_symsr.models.fsrcnn(2)
    monkeypatch.setattr(keras.backend, "backend", lambda: "torch")
    with pytest.raises(InputError, match="does not run on torch"):
        KerasStepper(model, Plan(1, 1, 0.1))


def test_a_colour_model_learns_to_clean_at_scale_1(photos, tmp_path):
    damage = {"noise": 1, "noise_sigma": 15}
    keras_symsr.train(
        data=photos, output=tmp_path / "m.keras", scale=1, colour=True, degrade=damage, steps=300, **SMALL
    )
    noisy, cleaned = keras_symsr.evaluate(tmp_path / "m.keras", photos, degrade=damage, rgb=True).means
    assert cleaned.psnr > noisy.psnr + 3
    assert keras_symsr.load(tmp_path / "m.keras").contract.planes == 3


@pytest.fixture
def microscope(photos, tmp_path, rng):
    """Simulated: 12 bits in 16, and inputs that are blurred and noisy."""
    for path in photos.iterdir():
        high = np.asarray(Image.open(path).convert("L")) * 16.0
        low = ndimage.gaussian_filter(high, 2.5).reshape(36, 2, 45, 2).mean(axis=(1, 3)) + rng.normal(0, 20, (36, 45))
        for folder, pixels in (("high", high), ("low", low)):
            (tmp_path / folder).mkdir(exist_ok=True)
            Image.fromarray(pixels.clip(0).astype(np.uint16)).save(tmp_path / folder / path.name)
    return {"data": tmp_path / "high", "low": tmp_path / "low", "output": tmp_path / "m.keras"}


def test_paired_folders_deliver_what_validation_reports(microscope, tmp_path):
    folders = {"validation": microscope["data"], "validation_low": microscope["low"]}
    keras_symsr.train(steps=300, **microscope, **folders, **SMALL)
    bicubic, model = keras_symsr.evaluate(tmp_path / "m.keras", microscope["data"], low=microscope["low"]).means
    events = EventAccumulator(str(tmp_path / "m.run" / "model")).Reload()
    # Validation is in floats, so it does not clip at black as a 16-bit result does.
    assert events.Scalars("validation/psnr")[-1].value == pytest.approx(model.psnr, abs=0.1)
    assert model.psnr > bicubic.psnr + 1.5
    truth = np.asarray(Image.open(io.BytesIO(events.Images("crops/0")[-1].encoded_image_string)))[-90:, -90:]
    assert np.ptp(truth) > 150


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda low: low[:-1], "not 2 times"),
        (lambda low: low[::-1, ::-1], "does not show"),
        (lambda low: low * 16, "differ in brightness"),
    ],
)
def test_a_pair_that_is_none_stops_the_run_before_it_starts(microscope, tmp_path, change, cause):
    path = microscope["low"] / "2.png"
    Image.fromarray(change(np.asarray(Image.open(path)))).save(path)
    with pytest.raises(InputError, match=cause):
        keras_symsr.train(**microscope, **SMALL)
    assert not (tmp_path / "m.run").exists()


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"learning_rate": 1e5, "steps": 200}, "diverged|no model was saved"),
        ({"learning_rate": 3, "steps": 20}, "no model was saved, as it ended with"),
        ({"scale": 1}, "nothing to learn"),
    ],
)
def test_a_run_that_fails_says_so_and_saves_no_model(photos, tmp_path, settings, cause):
    with pytest.raises(InputError, match=cause):
        keras_symsr.train(data=photos, output=tmp_path / "m.keras", **settings, **SMALL)
    assert not (tmp_path / "m.keras").exists()


def test_a_learning_rate_of_zero_changes_nothing(photos, tmp_path):
    model = keras_symsr.train(data=photos, output=tmp_path / "m.keras", start_from=QUICK, learning_rate=0, steps=5)
    low = noise(1, 7, 10, 3)
    np.testing.assert_allclose(model(low), keras_symsr.load(QUICK)(low), atol=1e-5)


def test_a_full_disk_is_one_line(photos, tmp_path):
    command = "train", "--data", photos, "--steps", "100", *FLAGS, "-o", tmp_path / "m.keras"
    result = cli(*command, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000)))
    assert result.returncode == 1
    assert result.stderr.splitlines()[-1].endswith("File too large")
    assert "Traceback" not in result.stderr


def test_a_wider_and_deeper_start_keeps_what_the_preset_does():
    preset, picture = keras_symsr.load("symsr_small_x2"), sample()[None, 30:70, 80:130] / np.float32(255)
    grown = starting_model(Recipe(start_from="symsr_small_x2", shape={"fields": "4a+4d+" * 3 + "4a+4d", "depth": 5}))
    detail = np.abs(preset(picture)[0] - bicubic(picture[0], 80, 100)).mean()
    assert np.abs(grown(picture) - preset(picture)).mean() < detail / 5

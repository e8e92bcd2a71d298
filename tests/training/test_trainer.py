import json
import logging
import os
import signal
import socket
import subprocess
import time

import numpy as np
import pytest
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import keras_symsr
from keras_symsr import InputError
from tests.helpers import COMMAND, QUICK, asymmetry, cli, noise, python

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
    (photos / "broken.jpg").write_text("not a picture")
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
from keras_symsr.training.stepper import Stepper
cpu = tf.config.list_physical_devices("CPU")[0]
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
two = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
x, y = np.random.default_rng(0).random((2, 12, 6, 6, 1), np.float32)
for strategy in (two, tf.distribute.get_strategy()):
    with strategy.scope():
        network = keras.Sequential([keras.Input((6, 6, 1)), keras.layers.Conv2D(1, 1, kernel_initializer="ones")])
        stepper = Stepper(network, 0.1, 3, 4, strategy=strategy)
    print(stepper.fit(x, y), network.get_weights()[0].item())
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

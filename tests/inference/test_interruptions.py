"""Two runs at once, kills and Ctrl-C: no wrong or partial file ever has a final name, and a rerun finishes the job."""

import signal
import subprocess
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

from keras_symsr import upscale_file, upscale_folder
from tests.helpers import COMMAND, QUICK, cli, contents, python, sample

COUNT = 150


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    """A folder of pictures, and what an undisturbed run makes of it."""
    source, whole = tmp_path_factory.mktemp("archive"), tmp_path_factory.mktemp("whole")
    for n in range(COUNT):
        Image.fromarray(np.roll(sample(), n, axis=0)).save(source / f"{n}.{('png', 'jpg', 'tif')[n % 3]}")
    upscale_folder(source, whole, QUICK)
    return source, contents(whole)


def start(*arguments):
    return subprocess.Popen(
        [*COMMAND, "upscale", *map(str, arguments)],
        stdout=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def wait_until(condition, process):
    while process.poll() is None and not condition():
        time.sleep(0.001)


def published(folder):
    return {path.name: path.read_bytes() for path in folder.glob("[0-9]*")}


def count(folder):
    return len(list(folder.glob("[0-9]*")))


def test_kills_and_interrupts_at_random_moments(archive, tmp_path, rng):
    (source, whole), out = archive, tmp_path / "out"
    for stop, status in [(signal.SIGKILL, -9), (signal.SIGINT, 130), (signal.SIGTERM, 143)] * 2:
        process, wanted = start(source, "-o", out, "-m", QUICK), count(out) + rng.integers(1, 6)
        wait_until(lambda wanted=wanted: count(out) >= wanted, process)
        time.sleep(rng.uniform(0, 0.005))
        process.send_signal(stop)
        assert process.wait() == status
        assert 0 < count(out) < COUNT
        assert published(out).items() <= whole.items()
    assert cli("upscale", source, "-o", out, "-m", QUICK).returncode == 0
    assert contents(out) == whole


@pytest.mark.parametrize("kill_the_first", [False, True])
def test_two_runs_into_one_folder(archive, tmp_path, kill_the_first):
    (source, whole), out = archive, tmp_path / "out"
    first = start(source, "-o", out, "-m", QUICK)
    wait_until(lambda: count(out) > 3, first)
    # It is held in mid-run until the other has started.
    first.send_signal(signal.SIGSTOP)
    command = [*COMMAND, "upscale", source, "-o", out, "-m", QUICK]
    second = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    assert second.stderr.readline().startswith("waiting for another run")
    assert count(out) < COUNT
    first.send_signal(signal.SIGKILL if kill_the_first else signal.SIGCONT)
    assert (first.wait(), second.wait()) == (-9 if kill_the_first else 0, 0)
    assert contents(out) == whole
    assert len(upscale_folder(source, out, QUICK).up_to_date) == COUNT


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    path = tmp_path_factory.mktemp("large") / "large.png"
    Image.fromarray(np.tile(sample(), (12, 10, 1))).save(path, compress_level=1)
    return path


def has_draft(folder):
    return any(folder.glob(".partial-*"))


def test_two_writers_of_one_file_each_publish_a_whole_one(large, tmp_path):
    first = start(large, "-o", tmp_path / "out.png", "-m", QUICK, "--overwrite")
    wait_until(lambda: has_draft(tmp_path), first)
    first.send_signal(signal.SIGSTOP)
    assert not (tmp_path / "out.png").exists()
    whole = upscale_file(large, tmp_path / "out.png", QUICK).read_bytes()
    first.send_signal(signal.SIGCONT)
    assert first.wait() == 0
    assert contents(tmp_path) == {"out.png": whole}


@pytest.mark.parametrize("ending", ["png", "jpg"])
def test_ctrl_c_while_encoding_keeps_the_old_file(large, tmp_path, ending):
    (tmp_path / f"out.{ending}").write_text("old")
    process = start(large, "-o", tmp_path / f"out.{ending}", "-m", QUICK, "--overwrite")
    wait_until(lambda: has_draft(tmp_path), process)
    process.send_signal(signal.SIGINT)
    assert process.wait() == 130
    assert contents(tmp_path) == {f"out.{ending}": b"old"}


def test_a_rerun_clears_what_a_killed_one_left(large, tmp_path):
    process = start(large, "-o", tmp_path / "out.png", "-m", QUICK)
    wait_until(lambda: has_draft(tmp_path), process)
    process.kill()
    assert (process.wait(), has_draft(tmp_path)) == (-9, True)
    assert cli("upscale", large, "-o", tmp_path / "out.png", "-m", QUICK).returncode == 0
    assert list(contents(tmp_path)) == ["out.png"]


def test_a_forked_worker_runs_after_its_parent_has(large, tmp_path):
    Image.fromarray(sample()).convert("CMYK").save(tmp_path / "ink.jpg", progressive=True)
    python(f"""
import multiprocessing, os, keras_symsr
os.chdir({str(tmp_path)!r})
def work(n):
    for source in ({str(large)!r}, "ink.jpg"):
        keras_symsr.upscale_file(source, f"{{n}}.png", {QUICK!r}, overwrite=True)
work(0)
with multiprocessing.get_context("fork").Pool(2) as pool:
    pool.map_async(work, [1, 2]).get(120)
""")
    assert (tmp_path / "0.png").read_bytes() == (tmp_path / "2.png").read_bytes()


def test_threads_leave_the_warning_filters_alone(archive, tmp_path):
    sources = sorted(archive[0].iterdir())[:40]
    upscale_folder(sources[:9], tmp_path / "first", QUICK)
    before = list(warnings.filters)
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda source: upscale_file(source, tmp_path, QUICK), sources))
    assert warnings.filters == before


def test_a_cluster_that_loses_a_worker_gives_the_same_bytes(archive, tmp_path):
    from distributed import LocalCluster

    (source, whole), out = archive, tmp_path / "out"
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        process = start(source, "-o", out, "-m", QUICK, "--cluster", cluster.scheduler_address)
        wait_until(lambda: count(out) > 20, process)
        cluster.workers[0].process.process._process.kill()
        assert count(out) < COUNT
        assert process.communicate()[0] == f"{COUNT} written, 0 up to date, 0 failed\n"
    assert contents(out) == whole

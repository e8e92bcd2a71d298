import ctypes
import mmap
import platform
import subprocess
import sys
from dataclasses import astuple
from functools import cache

import keras
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import keras_symsr
from keras_symsr import DihedralEnsemble, models
from keras_symsr.imaging.resize import to_unit
from keras_symsr.inference.choice import engine_for
from keras_symsr.models.folding import Probe
from keras_symsr.presets.records import model_file
from keras_symsr.runtime import cache as code_cache
from keras_symsr.runtime import engine, schedule
from keras_symsr.runtime.backend import Processor, host
from keras_symsr.runtime.engine import KernelEngine
from keras_symsr.runtime.reading import read_network
from tests.helpers import ROOT, levels_apart, lively, noise, sample


def wide():
    return models.symsr(2, "8+8+8+4a+4d+1", 1, head=1, stem=3, denoises=True)


BUILDERS = {
    "tied": lambda: models.symsr(3, "8+4a+4d+1", 2),
    "tied, in several blocks": lambda: models.symsr(2, ["8+8+8+4a", "4d"], 2, head=1, stem=3),
    "tied, with PReLUs": lambda: models.symsr(5, "8", 1, head=5, gated=False),
    "colour, cleaning": lambda: models.symsr(2, "8+4a", 1, colour=True, denoises=True).rebuilt(denoise=9),
    "scale 1": lambda: models.symsr(1, "4a+4d", 1, colour=True),
    "untied gates": lambda: models.fold(lively(models.symsr(2, "4a+1", 1, denoises=True).rebuilt(denoise=20))),
    "tied, wider than the registers": lambda: wide().rebuilt(denoise=9),
    "untied, wider than the registers": lambda: models.fold(lively(wide().rebuilt(denoise=20))),
    "biases": lambda: models.fsrcnn(4, 14, 3, 1, literal=True),
    "median": lambda: DihedralEnsemble(models.fsrcnn(2, 6, 3, 1), "median"),
    "mean in colour": lambda: DihedralEnsemble(models.fold(lively(models.symsr(2, "4a", 0, colour=True)))),
    "sef": lambda: models.fsrcnn_sef(3, 16, 4, 1),
    "on bicubic": lambda: models.srcnn(3, 6, 4, 3, literal=True),
    "tanh and sigmoid": models.scanner_mlp,
}
X86 = {
    "SSE": ("x86-64", ""),
    "AVX": ("sandybridge", "+avx"),
    "AVX2": ("haswell", "+avx,+avx2,+fma"),
    "AVX-512": ("skylake-avx512", "+avx,+avx512f,+avx512bw,+avx512vl,+avx512dq"),
}


@cache
def built(name):
    keras.utils.set_random_seed(0)
    model = BUILDERS[name]()
    lively(getattr(model, "model", model))
    for weight in model.weights:
        if weight.name == "bias":
            weight.assign(noise(*weight.shape) / 10)
    return model, Probe(model).network()


def x86(variant):
    name, features = X86[variant]
    if platform.machine() != "x86_64" or not set(features.split(",")) - {""} <= set(host().features.split(",")):
        pytest.skip(f"this processor has no {variant}")
    return Processor(host().triple, name, features)


@st.composite
def pictures(draw):
    """Part of a photograph, in any size and sample type, seen through any strides."""
    height, width, channels = draw(st.integers(1, 20)), draw(st.integers(1, 70)), draw(st.sampled_from([1, 3]))
    steps = [draw(st.sampled_from([1, -1, 2])) for _ in range(2)]
    dtype = draw(st.sampled_from(["uint8", "uint16", "float32"]))
    whole = sample()[30 : 30 + 2 * height, 70 : 70 + 2 * width].astype(dtype, draw(st.sampled_from("CF")))
    whole *= {"uint8": 1, "uint16": 257, "float32": np.float32(1 / 255)}[dtype]
    return whole[:: steps[0], :: steps[1], :channels][:height, :width]


def assert_equals_keras(result, model, picture):
    expected = np.asarray(model(np.broadcast_to(to_unit(picture), (1, *picture.shape[:2], 3))))[0]
    expected = expected if picture.shape[2] == 3 else expected @ np.array([[0.299], [0.587], [0.114]])
    assert (result.dtype, result.shape) == (picture.dtype, expected.shape)
    if picture.dtype.kind == "f":
        np.testing.assert_allclose(result, expected, atol=1e-5, rtol=0)
    else:
        white = np.iinfo(picture.dtype).max
        assert levels_apart(result, expected.clip(0, 1) * white) <= 0.5 + 1e-5 * white


loaded = cache(keras_symsr.load)


@pytest.mark.parametrize("name", keras_symsr.list_models())
@settings(max_examples=6)
@given(picture=pictures())
def test_every_preset_equals_its_keras_model(name, picture):
    assert isinstance(engine_for(name), KernelEngine)
    assert_equals_keras(engine_for(name).enlarge(picture), loaded(name), picture)


@pytest.mark.parametrize("name", BUILDERS)
@settings(max_examples=6)
@given(picture=pictures())
def test_every_kind_of_network_equals_keras(name, picture):
    model, network = built(name)
    assert network.tied == name.startswith(("tied", "colour", "scale"))
    assert_equals_keras(KernelEngine(network).enlarge(picture, denoise=network.contract.denoise or 0), model, picture)


@pytest.mark.parametrize("variant", X86)
@pytest.mark.parametrize("name", ["tied, in several blocks", "colour, cleaning", "median", "tanh and sigmoid"])
def test_each_x86_variant_equals_keras(variant, name):
    model, network = built(name)
    runner = KernelEngine(network, processor=x86(variant))
    for picture in (sample()[30:41, 70:107], sample()[30:41, 70:107, :1] * np.uint16(257), noise(3, 1, 3)):
        assert_equals_keras(runner.enlarge(picture, denoise=network.contract.denoise or 0), model, picture)


@pytest.mark.parametrize("lanes", [4, 16], ids=["NEON", "AVX-512"])
@pytest.mark.parametrize("name", ["tied, wider than the registers", "biases"])
def test_the_layout_for_32_registers_equals_keras_on_any_processor(lanes, name):
    # LLVM splits or spills what this processor has no registers for.
    pretending = type(f"Lanes{lanes}", (Processor,), {"lanes": lanes, "registers": 32})
    (model, network), picture = built(name), sample()[30:41, 70:107]
    runner = KernelEngine(network, processor=pretending(*astuple(host())))
    assert_equals_keras(runner.enlarge(picture, denoise=network.contract.denoise or 0), model, picture)


@pytest.mark.parametrize("name", ["colour, cleaning", "sef", "tanh and sigmoid"])
def test_every_stage_compiles_for_aarch64(name, monkeypatch):
    network, arm, objects = built(name)[1], Processor("aarch64-unknown-linux-gnu", "neoverse-n1", "+neon"), []
    monkeypatch.setattr(code_cache, "address", lambda stage, _: objects.append(code_cache.compiled(stage, arm)) or 1)
    schedule.Kernel(network, 3, np.dtype("uint8"), np.dtype("uint8"), arm)
    assert len(objects) > 5
    assert {(code[:4], int.from_bytes(code[18:20], "little")) for code in objects} == {(b"\x7fELF", 183)}


@pytest.mark.parametrize("name", ["symsr_small_x3", "srcnn_x4", "fsrcnn_s_x2"])
@given(st.integers(1, 150), st.integers(1, 70), st.integers(1, 40), st.sampled_from([3e5, 1e7]), st.data())
def test_pieces_and_windows_equal_the_whole(name, height, width, strip, work, data):
    picture, runner = noise(height, width, 3), engine_for(name)
    whole, scale, halo = runner.enlarge(picture), runner.contract.scale, runner.contract.halo
    top = data.draw(st.integers(0, height - 1))
    bottom, first = data.draw(st.integers(top + 1, height)), max(0, top - halo)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(schedule, "_MOST_STRIP_PIXELS", strip)
        patch.setattr(schedule, "_MOST_WORK", work)
        patch.setattr(engine, "_BAND_PIXELS", 1)
        part = runner.enlarge(picture[first : bottom + halo], range(top - first, bottom - first))
    np.testing.assert_allclose(part, whole[top * scale : bottom * scale], atol=1e-6)


def test_the_smallest_and_largest_floats_are_enlarged_as_ordinary_ones():
    picture = to_unit(sample()[30:60, 70:110])
    ordinary = keras_symsr.upscale(picture, "symsr_small_x2")
    for size in (1e-24, 1e-12, 1e30):
        np.testing.assert_allclose(keras_symsr.upscale(picture * size, "symsr_small_x2") / size, ordinary, atol=1e-5)


@pytest.mark.parametrize(
    "target",
    [np.zeros((8, 9, 3), "uint8"), np.zeros((8, 10, 3), "uint16"), np.zeros((8, 20, 3), "uint8")[:, ::2]],
    ids=["shape", "type", "strides"],
)
def test_a_kernel_refuses_a_target_that_it_would_overrun(target):
    kernel = schedule.Kernel(built("median")[1], 3, np.dtype("uint8"), np.dtype("uint8"))
    with pytest.raises(ValueError, match="does not take"):
        kernel.run(np.zeros((4, 5, 3), "uint8"), target)


def guarded(array, at_end):
    """A copy that starts or ends right at a page which cannot be touched."""
    pages = -(-array.nbytes // mmap.PAGESIZE)
    memory = np.frombuffer(mmap.mmap(-1, (pages + 2) * mmap.PAGESIZE), np.uint8)
    for page in (0, pages + 1):
        assert (
            ctypes.CDLL(None).mprotect(ctypes.c_void_p(memory.ctypes.data + page * mmap.PAGESIZE), mmap.PAGESIZE, 0)
            == 0
        )
    start = (pages + 1) * mmap.PAGESIZE - array.nbytes if at_end else mmap.PAGESIZE
    copy = memory[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def run_between_guards(name, processor, missing_bytes=0):
    network = read_network(model_file(name).read_bytes())
    offsets, layer_for = schedule._offsets, schedule.layer_for
    for at_end in (False, True):

        def placed(array, at_end=at_end):
            copy = guarded(array, at_end)
            return copy, copy.ctypes.data

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(schedule, "aligned_zeros", lambda size: placed(np.zeros(size - missing_bytes, np.uint8)))
            patch.setattr(schedule, "_offsets", lambda *given: placed(offsets(*given)[0]))
            patch.setattr(
                schedule, "layer_for", lambda *a, **k: (layer_for(*a, **k)[0], placed(layer_for(*a, **k)[1])[0])
            )
            for dtype, channels in (("uint8", 3), ("uint8", 1), ("uint16", 3), ("float32", 1)):
                kernel = schedule.Kernel(network, channels, np.dtype(dtype), np.dtype(dtype), processor)
                for height, width in ((1, 1), (2, 3), (7, 5), (3, 37), (5, 131)):
                    picture = sample()[:height, :width, :channels].astype(dtype)
                    expected = engine_for(name).enlarge(picture)
                    target = guarded(np.zeros_like(expected), at_end)
                    kernel.run(guarded(picture, at_end), target)
                    assert levels_apart(target, expected) <= 1


@pytest.mark.skipif(sys.platform == "win32", reason="needs mprotect")
@pytest.mark.parametrize("variant", [None, "SSE", "AVX2"])
@pytest.mark.parametrize("name", ["symsr_tiny_x3", "fsrcnn_s_sef_x2"])
def test_nothing_is_touched_out_of_bounds(name, variant):
    run_between_guards(name, variant and x86(variant))


@pytest.mark.skipif(sys.platform != "linux", reason="expects SIGSEGV")
def test_the_guards_do_catch_an_overrun():
    code = "from tests.runtime.test_engine import *; run_between_guards('symsr_tiny_x3', None, 4096)"
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True).returncode == -11

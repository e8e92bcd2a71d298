from fractions import Fraction

import av
import numpy as np
import pytest

from keras_symsr import InputError, upscale_file
from keras_symsr.inference import stages
from tests.helpers import sample

TIMES = [0, 33, 67, 150, 167, 300, 333, 340, 500]
RED = 200, 30, 40


def write_clip(path, pix_fmt="yuv420p", matrix=(1, "itu709"), color_range=1, sound="aac", codec="libx264", noise=0):
    """As a phone would: turned, at an uneven rate, with sound and a place."""
    with av.open(path, "w", container_options={"movflags": "+faststart"} if path.suffix == ".mp4" else {}) as file:
        file.metadata.update(title="A title", location="+12.3456+065.4321/")
        video, audio = (
            file.add_stream(codec, 30, {"crf": "10"}, time_base=Fraction(1, 1000)),
            file.add_stream(sound, 48000),
        )
        context = video.codec_context
        context.width, context.height, context.pix_fmt, context.time_base = 96, 64, pix_fmt, Fraction(1, 1000)
        context.colorspace, context.color_range = matrix[0], color_range
        context.sample_aspect_ratio = Fraction(4, 3)
        video.set_display_rotation(90)
        for n, time in enumerate(TIMES):
            pixels = sample()[n : n + 64, 80:176] + np.random.default_rng(n).normal(0, noise * n, (64, 96, 1))
            pixels[:24, :24] = RED
            frame = av.VideoFrame.from_ndarray(pixels.clip(0, 255).astype(np.uint8), "rgb24")
            frame = frame.reformat(format=pix_fmt, dst_colorspace=matrix[1], dst_color_range=color_range)
            frame.pts, frame.time_base = time, Fraction(1, 1000)
            file.mux(video.encode(frame))
        tone = av.AudioFrame.from_ndarray(np.sin(np.arange(24000, dtype="f") / 9)[None].repeat(2, 0), "fltp", "stereo")
        tone.sample_rate, tone.pts = 48000, 0
        file.mux([*video.encode(None), *audio.encode(tone), *audio.encode(None)])
    return path


def frames(path):
    with av.open(path) as file:
        return list(file.decode(video=0))


def sound(path):
    with av.open(path) as file:
        return [(round(float(each.pts * each.time_base), 3), bytes(each)) for each in file.demux(audio=0) if each.size]


@pytest.mark.parametrize(
    ("ending", "options"),
    [(".mp4", {}), (".mov", {}), (".mkv", {}), (".webm", {"sound": "libopus", "codec": "libvpx-vp9"})],
)
def test_frames_times_sound_rotation_and_pixel_shape_are_kept(tmp_path, enlarge, ending, options):
    source = write_clip(tmp_path / f"in{ending}", **options)
    result = enlarge(source)
    assert [(each.time, each.rotation, 2 * each.width) for each in frames(source)] == [
        (each.time, each.rotation, each.width) for each in frames(result)
    ]
    assert (len(frames(result)), frames(result)[0].rotation) == (len(TIMES), 90)
    assert sound(result) == sound(source)
    with av.open(result) as file:
        assert (file.streams.video[0].sample_aspect_ratio, file.metadata["title"]) == (Fraction(4, 3), "A title")
        assert "12.3456" not in str(file.metadata)
    with av.open(enlarge(source, metadata="all")) as file:
        assert "12.3456" in str(file.metadata)


@pytest.mark.parametrize(
    ("pix_fmt", "matrix", "color_range"),
    [
        ("yuv420p", (1, "itu709"), 1),
        ("yuv420p", (6, "itu601"), 2),
        ("yuv420p10le", (9, "bt2020"), 1),
        ("yuv420p", (2, "itu601"), 1),
    ],
)
def test_depth_range_and_matrix_are_right(tmp_path, enlarge, pix_fmt, matrix, color_range):
    source = write_clip(tmp_path / "in.mp4", pix_fmt, matrix, color_range)
    before, after = frames(source)[0], frames(enlarge(source))[0]
    # A matrix that was left to a player's guess by size is now stated.
    assert (after.format.name, after.color_range, after.colorspace) == (
        before.format.name,
        color_range,
        {2: 6}.get(matrix[0], matrix[0]),
    )
    for old, new in zip(before.planes, after.planes, strict=True):
        old, new = (np.frombuffer(plane, "u2" if "10" in pix_fmt else "u1")[2] for plane in (old, new))
        assert abs(int(old) - int(new)) <= (4 if "10" in pix_fmt else 2)


def test_the_default_cleans_every_frame_at_one_strength(tmp_path, monkeypatch):
    strengths, group = [], stages.Enlargement._group
    monkeypatch.setattr(
        stages.Enlargement, "_group", lambda self, *given: strengths.append(given[-1]) or group(self, *given)
    )
    upscale_file(write_clip(tmp_path / "in.mp4", noise=2))
    assert len(strengths) == len(TIMES)
    assert min(strengths) == max(strengths) > 0


def test_a_clip_that_is_cut_short_is_not_taken_for_a_shorter_one(tmp_path, enlarge):
    source = write_clip(tmp_path / "in.mp4", noise=5)
    source.write_bytes(source.read_bytes()[: source.stat().st_size * 2 // 3])
    with pytest.raises(InputError, match="truncated"):
        enlarge(source)
    assert list(tmp_path.iterdir()) == [source]


def test_sound_that_the_container_cannot_hold_is_named(tmp_path, enlarge):
    with pytest.raises(InputError, match="webm cannot hold its audio"):
        enlarge(write_clip(tmp_path / "in.mp4"), ".webm")

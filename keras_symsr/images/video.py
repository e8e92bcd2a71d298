"""Video, through PyAV. Each frame is enlarged as an RGB picture and keeps its time. Sound and subtitles are copied."""

import contextlib
import itertools
import re
import statistics
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from tqdm import tqdm

from keras_symsr.errors import InputError, first_line, needing_extra
from keras_symsr.images.metadata import not_carried
from keras_symsr.images.picture import Page
from keras_symsr.imaging.raster import Raster, check_size
from keras_symsr.imaging.strength import smoothed_step

with needing_extra("video", "video"):
    import av
    from av.sidedata.sidedata import Type as SideData
    from av.video.reformatter import ColorRange, Interpolation, VideoReformatter

_CONTAINERS = {".mp4": "mp4", ".m4v": "mp4", ".mov": "mov", ".mkv": "matroska", ".webm": "webm"}
_SAFE_TAGS = re.compile(
    r"(com\.apple\.quicktime\.)?(title|artist|author|copyright|comment|description|keywords|genre|album|date"
    r"|creation_time|creationdate|make|model|language|handler_name|filename|mimetype|timecode)",
    re.IGNORECASE,
)
# H.273's matrices, by the names of swscale's.
_UNSPECIFIED, _BT709, _BT601 = 2, 1, 6
_MATRICES = {1: "itu709", 4: "fcc", 5: "itu601", 6: "itu601", 7: "smpte240m", 9: "bt2020"}
_CAREFULLY = (
    Interpolation.BICUBIC | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT | Interpolation.FULL_CHR_H_INP
)
_DEFAULT_QUALITY, _MEASURED_FRAMES, _FRAMES_IN_FLIGHT = 80, 5, 3


class Enlarger(Protocol):
    strength: float

    def open(self) -> Raster: ...


class _Colours:
    """Between a clip's frames and RGB, by the matrix and range that it states, or that players assume for its size."""

    def __init__(self, frame: av.VideoFrame) -> None:
        self.is_deep = max(component.bits for component in frame.format.components) > 8
        self.matrix = frame.colorspace if frame.colorspace in _MATRICES else _BT709 if frame.height >= 720 else _BT601
        if frame.colorspace not in (*_MATRICES, _UNSPECIFIED, 0):
            raise InputError(f"video with H.273's colour matrix {frame.colorspace} is not supported")
        is_full = not frame.format.is_rgb and (frame.color_range == ColorRange.JPEG or "yuvj" in frame.format.name)
        self.range = ColorRange.JPEG if is_full else ColorRange.MPEG
        self._rgb, self._size = "rgb48le" if self.is_deep else "rgb24", (frame.width, frame.height)
        self._to_rgb, self._from_rgb = VideoReformatter(), VideoReformatter()
        self._options: dict[str, Any] = {"interpolation": _CAREFULLY, "threads": 1}
        self._options |= dict.fromkeys(("src_colorspace", "dst_colorspace"), _MATRICES[self.matrix])

    def pixels(self, frame: av.VideoFrame) -> np.ndarray:
        own_range = None if frame.format.is_rgb else self.range
        # A stream may change its size as it goes, and is then shown at its first.
        return self._to_rgb.reformat(
            frame, *self._size, self._rgb, src_color_range=own_range, **self._options
        ).to_ndarray()

    def frame(self, pixels: np.ndarray, format: str) -> av.VideoFrame:
        rgb = av.VideoFrame.from_numpy_buffer(np.ascontiguousarray(pixels), self._rgb)
        return self._from_rgb.reformat(rgb, format=format, dst_color_range=self.range, **self._options)


def _page(pixels: np.ndarray, jpeg_step: float) -> Page:
    return Page(partial(Raster.of, pixels), "rgb", False, jpeg_step=jpeg_step)


def _picture_stream(container: Any) -> Any:
    streams = [
        stream for stream in container.streams.video if not stream.disposition & av.stream.Disposition.attached_pic
    ]
    if not streams:
        raise InputError("the file holds no video")
    return streams[0]


def _survey(source: Path) -> tuple[list[av.VideoFrame], float]:
    """The first frame and a few from all over the clip, and what its bit rate says of its compression."""
    with av.open(source) as container:
        stream = _picture_stream(container)
        check_size(stream.codec_context.width, stream.codec_context.height)
        sizes = [packet.size for packet in container.demux(stream) if packet.size]
    with av.open(source) as container:
        stream = _picture_stream(container)
        frames = list(itertools.islice(container.decode(stream), 1))
        for n in range(1, _MEASURED_FRAMES if container.duration else 0):
            container.seek((container.start_time or 0) + (container.duration or 0) * n // _MEASURED_FRAMES)
            frames += itertools.islice(container.decode(stream), 1)
        if not frames:
            raise InputError("the file is damaged or truncated (it has no frames)")
        if len(sizes) < stream.frames - 1 and _is_cut_short(container, source):
            raise InputError("the file is truncated")
    return frames, smoothed_step(8 * statistics.fmean(sizes) / (frames[0].width * frames[0].height))


def _is_cut_short(container: Any, source: Path) -> bool:
    """Whether its index points past its end. Fewer packets than frames may also be an edit list's doing."""
    entries = _picture_stream(container).index_entries
    return bool(len(entries)) and entries[-1].pos + entries[-1].size > source.stat().st_size


def _tags(tags: dict[str, str], policy: str) -> dict[str, str]:
    """A track's language stays whatever the policy, since players choose by it."""
    safe = _SAFE_TAGS if policy == "safe" else re.compile("language|filename|mimetype")
    return {key: value for key, value in tags.items() if policy == "all" or safe.fullmatch(key)}


def _encoder(
    output: Any, stream: Any, first: av.VideoFrame, colours: _Colours, size: tuple[int, int], quality: int
) -> Any:
    """H.264, or for 10 bits HEVC, which is what players take them in; and for WebM, VP9."""
    if output.format.name == "webm":
        codec, options = "libvpx-vp9", {"crf": str(round(63 - 0.5 * quality)), "b": "0", "cpu-used": "5", "row-mt": "1"}
    else:
        codec, options = "libx264", {"crf": str(round(42 - 0.3 * quality)), "preset": "veryfast"}
        if colours.is_deep:
            codec, options = "libx265", options | {"x265-params": "log-level=none"}
    encoder = output.add_stream(codec, stream.guessed_rate or 30, options, time_base=stream.time_base)
    context, is_halved = encoder.codec_context, size[0] % 2 == size[1] % 2 == 0
    subsampling = next((kind for kind in ("444", "422") if kind in first.format.name), "420") if is_halved else "444"
    context.width, context.height, context.time_base = *size, stream.time_base
    context.pix_fmt = f"yuv{subsampling}p{'10le' if colours.is_deep else ''}"
    context.colorspace, context.color_range = colours.matrix, colours.range
    context.color_primaries, context.color_trc = first.color_primaries, first.color_trc
    context.thread_type = "AUTO"
    if codec == "libx265" and output.format.name != "matroska":
        # Apple's players take HEVC under this name only.
        context.codec_tag = "hvc1"
    if stream.sample_aspect_ratio:
        context.sample_aspect_ratio = stream.sample_aspect_ratio
    if matrix := first.side_data.get(SideData.DISPLAYMATRIX):
        encoder.set_display_matrix(np.frombuffer(bytes(matrix), np.int32).tolist())
    return encoder


def _copies(container: Any, picture: Any, output: Any, left_out: list[str]) -> dict[int, Any]:
    """The output's stream for each of the input's that is copied."""
    copies = {}
    for stream in container.streams:
        if stream.type in ("audio", "subtitle", "attachment"):
            try:
                copies[stream.index] = output.add_stream_from_template(stream, opaque=True)
            except ValueError as error:
                raise InputError(
                    f"{output.format.name} cannot hold its {stream.type} ({first_line(error)}): write MKV"
                ) from error
        elif stream is not picture:
            # Cameras record their path in such tracks.
            left_out.append("the further pictures" if stream.type == "video" else "the data tracks")
    return copies


def _items(container: Any, picture: Any, copies: dict[int, Any]) -> Iterator[Any]:
    """The picture's frames and the other streams' packets, as they come."""
    picture.codec_context.thread_type = "AUTO"
    for packet in container.demux():
        if packet.stream is picture:
            yield from packet.decode()
        elif packet.size and packet.stream.index in copies:
            packet.stream = copies[packet.stream.index]
            yield packet


def _transcode(
    items: Iterator[Any],
    output: Any,
    encoder: Any,
    colours: _Colours,
    enlarge: Callable[[np.ndarray], np.ndarray],
    bar: tqdm,
) -> None:
    """This thread decodes, a second enlarges, and a third encodes and writes."""
    durations: dict[int, int] = {}

    def mux(packets: list[Any]) -> None:
        for packet in packets:
            # The last frame's length is in no timestamp.
            packet.duration = durations.pop(packet.pts, packet.duration)
            output.mux(packet)

    def encode(enlarged: Future[np.ndarray], old: av.VideoFrame) -> None:
        frame = colours.frame(enlarged.result(), encoder.codec_context.pix_fmt)
        frame.pts, frame.time_base, durations[old.pts] = old.pts, old.time_base, old.duration  # type: ignore[index]
        mux(encoder.encode(frame))
        bar.update()

    with contextlib.ExitStack() as stack:
        enlarging, writing = ThreadPoolExecutor(1), ThreadPoolExecutor(1)
        for pool in (enlarging, writing):
            stack.callback(pool.shutdown, cancel_futures=True)
        frames: deque[Future[None]] = deque()
        packets: deque[Future[None]] = deque()
        for item in items:
            if isinstance(item, av.VideoFrame):
                frames.append(writing.submit(encode, enlarging.submit(enlarge, colours.pixels(item)), item))
            else:
                packets.append(writing.submit(output.mux, item))
            for queue, most in ((frames, _FRAMES_IN_FLIGHT), (packets, 100)):
                while len(queue) > most:
                    queue.popleft().result()
        for future in (*frames, *packets):
            future.result()
    mux(encoder.encode(None))


def _rewrite(
    source: Path, draft: Path, enlargement: Callable[[Page], Enlarger], policy: str, quality: int, progress: bool
) -> list[str]:
    (first, *others), jpeg_step = _survey(source)
    colours, left_out = _Colours(first), list[str]()
    if any(component.is_alpha for component in first.format.components):
        raise InputError("video with transparency is not supported")
    if first.interlaced_frame:
        raise InputError("interlaced video is not supported: deinterlace it first")
    samples = [enlargement(_page(colours.pixels(frame), jpeg_step)) for frame in (first, *others)]
    # One for the whole clip, so that nothing flickers.
    strength, shape = statistics.median(sample.strength for sample in samples), samples[0].open()

    def enlarge(pixels: np.ndarray) -> np.ndarray:
        own = enlargement(_page(pixels, jpeg_step))
        own.strength = strength
        return own.open().array()

    if any(first.side_data.get(kind) for kind in (SideData.MASTERING_DISPLAY_METADATA, SideData.DOVI_METADATA)):
        left_out.append("the HDR mastering data")
    kind = _CONTAINERS.get(draft.suffix.lower(), "matroska")
    options = {"fflags": "+bitexact"} | ({"movflags": "+faststart+use_metadata_tags"} if kind in ("mp4", "mov") else {})
    with av.open(source) as container, av.open(draft, "w", kind, container_options=options) as output:
        picture = _picture_stream(container)
        encoder = _encoder(output, picture, first, colours, (shape.width, shape.height), quality)
        copies = _copies(container, picture, output, left_out)
        output.metadata.update(_tags(container.metadata, policy))
        output.set_chapters(container.chapters())
        for index, stream in (copies | {picture.index: encoder}).items():
            stream.metadata.clear()
            stream.metadata.update(_tags(container.streams[index].metadata, policy))
            stream.disposition = container.streams[index].disposition
        with tqdm(total=picture.frames or None, unit="frame", disable=None if progress else True) as bar:
            _transcode(_items(container, picture, copies), output, encoder, colours, enlarge, bar)
    return not_carried(left_out)


def rewrite(
    source: Path, draft: Path, enlargement: Callable[[Page], Enlarger], policy: str, quality: int | None, progress: bool
) -> list[str]:
    """Returns a line about what was not carried over, if anything."""
    try:
        return _rewrite(source, draft, enlargement, policy, quality or _DEFAULT_QUALITY, progress)
    except av.error.InvalidDataError as error:
        raise InputError(f"the file is damaged or truncated ({error.strerror})") from error
    except av.error.FFmpegError as error:
        if isinstance(error, OSError):
            raise
        raise InputError(f"the video cannot be converted ({error.strerror})") from error

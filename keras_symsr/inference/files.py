"""`upscale_file`: a file in, the same kind of file out, only larger."""

import contextlib
import logging
import os
import shutil
import tempfile
import threading
from collections.abc import Iterator
from concurrent.futures import CancelledError
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from keras_symsr import __version__
from keras_symsr.atomic import atomic_path, refuse_existing
from keras_symsr.errors import InputError, naming
from keras_symsr.images import metadata
from keras_symsr.images.adapt import adapted, write_picture
from keras_symsr.images.formats import (
    BY_ENDING,
    DDS,
    JPEG,
    PDF,
    PICTURE_FORMATS,
    PNG,
    TIFF,
    VIDEO,
    Format,
    format_for_ending,
    format_of_content,
)
from keras_symsr.images.picture import COLOUR_CHANNELS, Page
from keras_symsr.images.read import read_picture
from keras_symsr.inference.choice import Model
from keras_symsr.inference.request import Request
from keras_symsr.inference.stages import Enlargement, Layout
from keras_symsr.presets.records import VIDEO_FAMILY

log = logging.getLogger(__name__)

type Place = str | os.PathLike[str]


@dataclass(frozen=True)
class FileJob:
    """What to do to each file."""

    request: Request
    metadata: str = "safe"
    allow_loss: bool = False
    quality: int | None = None
    bilevel: bool = False
    keep_dates: bool = False

    def __post_init__(self) -> None:
        metadata.check_policy(self.metadata)
        if self.quality is not None and self.quality not in range(1, 101):
            raise InputError(f"quality must be a whole number from 1 to 100; received {self.quality!r}")

    @classmethod
    def create(cls, **options: Any) -> FileJob:
        """From the keywords of `upscale_file`."""
        own = {field.name: options.pop(field.name) for field in fields(cls) if field.name in options}
        return cls(Request(**options), **own)

    @property
    def _for_video(self) -> Request:
        return replace(self.request, model=VIDEO_FAMILY) if self.request.model is None else self.request

    def identity(self, source: Path) -> str:
        """Changes whenever the result could."""
        request = self._for_video if source.suffix.lower() in VIDEO.endings else self.request
        return repr((__version__, request.identity(), self.metadata, self.quality, self.bilevel, self.keep_dates))

    def _enlargement(self, page: Page, request: Request, stop: threading.Event | None) -> Enlargement:
        def unless_stopped(rows: np.ndarray) -> np.ndarray:
            if stop and stop.is_set():
                raise CancelledError
            return rows

        measured = page.metadata.measurements
        layout = Layout(
            COLOUR_CHANNELS[page.colour], page.colour == "rgb", page.alpha, bool(measured.names), measured.no_data
        )
        return Enlargement(page.mapped(unless_stopped).open, layout, request, page.jpeg_step)

    def _enlarged(self, page: Page, stop: threading.Event | None) -> Page:
        source, enlargement = page.open(), self._enlargement(page, self.request, stop)
        sizes = (source.width, source.height), enlargement.plan.size
        carried = metadata.carried(page.metadata, *sizes, source.channels, self.metadata)
        return replace(page, open=enlargement.open, metadata=carried)

    def _write_picture(
        self, source: Path, draft: Path, own: Format, format: Format, stop: threading.Event | None
    ) -> list[str]:
        if self.bilevel and format not in (PNG, TIFF):
            raise InputError(f"{format.name} cannot be 1-bit: with --bilevel (bilevel=True), write TIFF or PNG")
        keeps_views = own is JPEG or draft.suffix.lower() == ".mpo"
        picture = adapted(read_picture(source), format, keeps_views, self.metadata == "none", self.allow_loss)
        pages = [replace(self._enlarged(page, stop), bilevel=self.bilevel and page.bilevel) for page in picture.pages]
        # What was lossy stays so, in a format that can be either.
        quality = self.quality or (format.quality if picture.lossy or not format.lossless else None)
        return write_picture(replace(picture, pages=pages, quality=quality), format, draft)

    def write(
        self,
        source: Path,
        draft: Path,
        format: Format | None,
        stop: threading.Event | None = None,
        progress: bool = False,
    ) -> list[str]:
        """Writes `draft` in `format`, or the source's own. Returns a line for what the user should know of it."""
        with naming(source):
            own = format_of_content(source)
            format = format or (PNG if own is DDS else own)
            if own is not format and not (own in PICTURE_FORMATS and format in PICTURE_FORMATS):
                raise InputError(f"{own.name} cannot be written as {format.name}: choose another ending")
            if own is PDF:
                if self.request.width or self.request.height:
                    raise InputError("a PDF's pages keep their size: give a scale")
                left_out = PDF.module.rewrite(
                    source, draft, lambda page: self._enlarged(page, stop), self.metadata, self.quality, progress
                )
            elif own is VIDEO:
                request = self._for_video
                left_out = VIDEO.module.rewrite(
                    source,
                    draft,
                    lambda page: self._enlargement(page, request, stop),
                    self.metadata,
                    self.quality,
                    progress,
                )
            else:
                left_out = self._write_picture(source, draft, own, format, stop)
        if self.keep_dates:
            status = source.stat()
            os.utime(draft, ns=(status.st_atime_ns, status.st_mtime_ns))
        return [f"{source}: {line}" for line in left_out]


def own_ending(source: Path) -> str:
    """That of the result, unless another is asked for."""
    return ".png" if source.suffix.lower() in DDS.endings else source.suffix


def as_ending(format: str) -> str:
    ending = f".{format.lower().lstrip('.')}"
    format_for_ending(Path(f"*{ending}"))
    return ending


@contextlib.contextmanager
def _as_file(source: Place | BinaryIO, scratch: contextlib.ExitStack) -> Iterator[Path]:
    """A stream is first copied to a file, since it is read more than once. Messages call it by its own name."""
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        if not path.is_file():
            reason = "a folder; call upscale_folder" if path.is_dir() else "not a regular file"
            raise InputError(f"{path}: {reason if path.exists() else 'no such file'}")
        yield path
        return
    path = Path(scratch.enter_context(tempfile.TemporaryDirectory()), "input")
    with path.open("wb") as file:
        shutil.copyfileobj(source, file)
    try:
        with naming(path):
            copy = path.rename(path.with_suffix(format_of_content(path).endings[0]))
        yield copy
    except InputError as error:
        raise InputError(
            str(error).replace(str(next(path.parent.iterdir())), str(getattr(source, "name", "the stream")))
        ) from error


def _target_path(source: Path, target: Place | None, ending: str | None, request: Request) -> Path:
    if target is None:
        return source.with_name(source.stem + request.mark + (ending or own_ending(source)))
    if Path(target).is_dir() or os.fspath(target).endswith(("/", os.sep)):
        return Path(target, source.stem + (ending or own_ending(source)))
    if ending and format_for_ending(Path(target)) is not format_for_ending(Path(f"*{ending}")):
        raise InputError(f"{target}: its ending is not of the format {ending[1:]}")
    return Path(target)


def upscale_file(
    source: Place | BinaryIO,
    target: Place | BinaryIO | None = None,
    model: Model | None = None,
    scale: float | None = None,
    *,
    width: int | None = None,
    height: int | None = None,
    gpu: bool = False,
    denoise: float | None = None,
    wrap: bool = False,
    alpha: str = "opacity",
    format: str | None = None,
    quality: int | None = None,
    bilevel: bool = False,
    metadata: str = "safe",
    keep_dates: bool = False,
    allow_loss: bool = False,
    overwrite: bool = False,
    progress: bool = False,
) -> Path | None:
    """Enlarges a picture, a PDF or a video, keeping its depth, alpha, pages, profile and physical size.

    Returns the new file, or None for a stream. Content that could not be carried over is named in a logged warning.

    Args:
        source: A file, or a binary stream.
        target: The file to write, in the format that its ending names; an existing folder to write it in; or a binary
            stream. By default it is beside the source: photo_x2.jpg.
        model: As for `upscale`, like `scale`, `width`, `height`, `gpu`, `denoise`, `wrap` and `alpha`.
        format: An ending such as "png", where the target has none. By default the source's.
        quality: From 1 to 100, for formats that lose some.
        bilevel: Write 1-bit pages as 1-bit again, and not as grey.
        metadata: "safe" keeps authorship, captions, dates and camera; "all" keeps location and the rest too; or "none".
        keep_dates: Give the result the source's date of modification.
        allow_loss: Write even a format that cannot hold the alpha, depth or pages.
        overwrite: Replace an existing file. The source itself is never replaced.
        progress: Show a bar for the frames of a video or the images of a PDF.
    """
    request = Request(model, scale, width, height, gpu, denoise, wrap, alpha)
    job, ending = FileJob(request, metadata, allow_loss, quality, bilevel, keep_dates), format and as_ending(format)
    if target is None and not isinstance(source, str | os.PathLike):
        raise InputError("a stream has no name to make the output's from: give one")
    with contextlib.ExitStack() as scratch, _as_file(source, scratch) as path:
        if target is None or isinstance(target, str | os.PathLike):
            output, stream = _target_path(path, target, ending, request), None
        else:
            output, stream = (
                _target_path(path, scratch.enter_context(tempfile.TemporaryDirectory()), ending, request),
                target,
            )
        if output.exists() and output.samefile(path):
            raise InputError(f"{output} is the input itself: choose another name")
        refuse_existing(output, overwrite)
        keeps_format = not ending and output.suffix == path.suffix and output.suffix.lower() not in BY_ENDING
        chosen = None if keeps_format else format_for_ending(output)
        with atomic_path(output, overwrite) as draft:
            notes = job.write(path, draft, chosen, progress=progress)
        for note in notes:
            log.warning("%s", note)
        if stream is None:
            return output
        with output.open("rb") as file:
            shutil.copyfileobj(file, stream)
        return None

"""`upscale_file`: an image file in, the same kind of file out, only larger."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from keras_symsr.atomic import atomic_path, refuse_existing
from keras_symsr.errors import InputError, naming
from keras_symsr.images import carry
from keras_symsr.images.adapt import adapted
from keras_symsr.images.formats import Format, format_for_ending
from keras_symsr.images.picture import COLOUR_CHANNELS, Page
from keras_symsr.images.read import read_picture
from keras_symsr.images.write import write_picture
from keras_symsr.inference.choice import Model
from keras_symsr.inference.request import Request
from keras_symsr.inference.stages import Enlargement, Layout


@dataclass(frozen=True)
class FileJob:
    """What to do to each file."""

    request: Request
    metadata: str
    allow_loss: bool

    def __post_init__(self) -> None:
        carry.check_policy(self.metadata)

    def _enlarged(self, page: Page) -> Page:
        page = carry.stripped(page) if self.metadata == "none" else page
        source = page.open()
        layout = Layout(COLOUR_CHANNELS[page.colour], page.colour == "rgb", page.alpha)
        enlargement = Enlargement(page.open, layout, self.request)
        size = enlargement.plan.size
        metadata = carry.carried(page.metadata, (source.width, source.height), size, self.metadata == "all")
        return replace(page, open=enlargement.open, metadata=metadata)

    def run(
        self, source: Path, target: Path, format: Format | None, finished: Callable[[Path], None] | None = None
    ) -> None:
        """Writes `target` in `format`, or the source's own. `finished` sees the file just before it is moved there."""
        with naming(source):
            picture = read_picture(source)
            picture = adapted(picture, format or picture.format, target.suffix, self.allow_loss)
            picture = replace(picture, pages=[self._enlarged(page) for page in picture.pages])
            with atomic_path(target) as draft:
                write_picture(picture, draft)
                if finished:
                    finished(draft)


def upscale_file(
    source: str | os.PathLike[str],
    target: str | os.PathLike[str],
    model: Model | None = None,
    scale: float | None = None,
    *,
    width: int | None = None,
    height: int | None = None,
    gpu: bool = False,
    denoise: float | None = None,
    metadata: str = "safe",
    allow_loss: bool = False,
    overwrite: bool = False,
) -> Path:
    """Enlarges an image file, keeping its depth, alpha, pages, profile and physical size. Returns the new file.

    Args:
        target: The file to write, in the format that its ending names; or an existing folder to write it in.
        model: As for `upscale`, like `scale`, `width`, `height` and `gpu`.
        metadata: "safe" keeps all but location and thumbnails, "all" keeps those too, "none" strips everything.
        allow_loss: Write even a format that cannot hold the alpha, depth or pages.
        overwrite: Replace an existing file. The source itself is never replaced.
    """
    source, target = Path(source), Path(target)
    job = FileJob(Request(model, scale, width, height, gpu, denoise), metadata, allow_loss)
    if not source.is_file():
        raise InputError(f"{source}: {'a folder; call upscale_folder' if source.is_dir() else 'no such file'}")
    target = target / source.name if target.is_dir() else target
    if target.exists() and target.samefile(source):
        raise InputError(f"{target} is the input itself: choose another name")
    refuse_existing(target, overwrite)
    job.run(source, target, format_for_ending(target))
    return target

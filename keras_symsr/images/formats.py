"""The file formats, and what each can hold."""

from dataclasses import dataclass
from pathlib import Path

from keras_symsr.errors import InputError


@dataclass(frozen=True)
class Format:
    name: str
    endings: tuple[str, ...]
    signatures: tuple[bytes, ...]
    colours: tuple[str, ...] = ("grey", "rgb")
    # None stands for every sample type.
    dtypes: tuple[str, ...] | None = ("uint8",)
    alpha: bool = True
    profile: bool = True
    animation: bool = False
    max_side: int = 2**31 - 1


PNG = Format("PNG", (".png", ".apng"), (b"\x89PNG\r\n\x1a\n",), dtypes=("uint8", "uint16"), animation=True)
JPEG = Format(
    "JPEG",
    (".jpg", ".jpeg", ".jpe", ".jfif", ".mpo"),
    (b"\xff\xd8\xff",),
    colours=("grey", "rgb", "cmyk"),
    alpha=False,
    max_side=65500,
)
TIFF = Format(
    "TIFF", (".tif", ".tiff"), (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"), ("grey", "rgb", "cmyk", "lab"), dtypes=None
)
WEBP = Format("WebP", (".webp",), (b"RIFF",), colours=("rgb",), animation=True, max_side=16383)
GIF = Format("GIF", (".gif",), (b"GIF87a", b"GIF89a"), profile=False, animation=True, max_side=65535)
BMP = Format("BMP", (".bmp",), (b"BM",), profile=False)
PNM = Format(
    "PNM",
    (".pnm", ".pgm", ".ppm", ".pbm"),
    tuple(b"P%d" % kind for kind in range(1, 7)),
    dtypes=("uint8", "uint16"),
    alpha=False,
    profile=False,
)

FORMATS = PNG, JPEG, TIFF, WEBP, GIF, BMP, PNM
FORMAT_NAMES = ", ".join(format.name for format in FORMATS)
_BY_ENDING = {ending: format for format in FORMATS for ending in format.endings}

# Pictures too, which a folder run reports and does not pass over in silence.
_UNSUPPORTED_ENDINGS = {".avif", ".heic", ".heif", ".jxl", ".jp2", ".exr", ".pfm", ".pam", ".tga"}


def format_for_ending(path: Path) -> Format:
    if path.suffix.lower() not in _BY_ENDING:
        raise InputError(f"{path}: cannot write {path.suffix or 'a name with no ending'}; use one of {FORMAT_NAMES}")
    return _BY_ENDING[path.suffix.lower()]


def format_of_content(path: Path) -> Format:
    with path.open("rb") as file:
        head = file.read(8)
    for format in FORMATS:
        if head.startswith(format.signatures):
            return format
    raise InputError(f"not an image in a supported format ({FORMAT_NAMES})" if head else "the file is empty")


def image_files(folder: Path) -> list[Path]:
    """The pictures under `folder`, by their endings, in a stable order. Hidden files and folders are left out."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder")
    return sorted(
        path
        for path in folder.rglob("*")
        if (path.suffix.lower() in _BY_ENDING or path.suffix.lower() in _UNSUPPORTED_ENDINGS)
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
        and not path.is_dir()
    )

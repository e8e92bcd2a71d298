"""PDF: its images are enlarged in place, and all else is left as it is.

qpdf holds new data in memory until it saves. So the new objects are appended to a copy as an update, which it then
reads one at a time as it writes the result.
"""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

import pikepdf
from pikepdf import Dictionary, Name
from tqdm import tqdm

from keras_symsr.atomic import remove
from keras_symsr.errors import InputError, first_line
from keras_symsr.images import convert, png, xmp
from keras_symsr.images.pdf_images import Image, flate_keys
from keras_symsr.images.picture import Page
from keras_symsr.images.read import decoding

_SAFE_INFO = {
    "/Title",
    "/Author",
    "/Subject",
    "/Keywords",
    "/Creator",
    "/Producer",
    "/CreationDate",
    "/ModDate",
    "/Trapped",
}
_AS_IT_IS: dict[str, Any] = {"fix_metadata_version": False, "stream_decode_level": pikepdf.StreamDecodeLevel.none}


class _Update:
    """Objects appended to a PDF, which take the place of those with the same numbers."""

    def __init__(self, file: BinaryIO, trailer: pikepdf.Object) -> None:
        file.seek(-min(1024, file.seek(0, 2)), 2)
        self._previous = int(file.read().rpartition(b"startxref")[2].split()[0])
        self._file, self._trailer, self._offsets = file, trailer, dict[int, int]()
        self._count = int(trailer.Size)

    def new_number(self) -> int:
        self._count += 1
        return self._count - 1

    def add_stream(self, number: int, keys: dict[str, Any], data: Iterable[bytes], more: bytes = b"") -> None:
        file, dictionary = self._file, Dictionary({key: value for key, value in keys.items() if value is not None})
        self._offsets[number] = file.tell()
        file.write(b"%d 0 obj\n%s %s /Length " % (number, dictionary.unparse().removesuffix(b">>"), more))
        place = file.tell()
        file.write(b"%20d >>\nstream\n" % 0)
        length = sum(map(file.write, data))
        file.write(b"\nendstream\nendobj\n")
        file.seek(place)
        file.write(b"%20d" % length)
        file.seek(0, 2)

    def finish(self) -> None:
        start, trailer = self._file.tell(), Dictionary(dict(self._trailer.items()))
        trailer.Size, trailer.Prev = self._count, self._previous
        entries = b"".join(b"%d 1\n%010d 00000 n \n" % entry for entry in sorted(self._offsets.items()))
        self._file.write(b"xref\n%strailer\n%s\nstartxref\n%d\n%%%%EOF\n" % (entries, trailer.unparse(), start))


def _dictionaries(pdf: pikepdf.Pdf) -> Iterator[pikepdf.Object]:
    return (entry for entry in pdf.objects if isinstance(entry, Dictionary | pikepdf.Stream))


def _filter_metadata(pdf: pikepdf.Pdf, policy: str) -> None:
    info = pdf.trailer.get("/Info", Dictionary())
    for key in set(info.keys()) - (_SAFE_INFO if policy == "safe" else set(info.keys()) if policy == "all" else set()):
        del info[key]
    for owner in _dictionaries(pdf):
        if isinstance(stored := owner.get("/Metadata"), pikepdf.Stream):
            if packet := policy != "none" and xmp.carried(stored.read_bytes(), (1, 1), False, policy == "all"):
                stored.write(packet)
            else:
                del owner["/Metadata"]
        # An editor's private data, which may hold the original file.
        if policy != "all" and "/PieceInfo" in owner:
            del owner["/PieceInfo"]


def _write_plain_copy(source: Path, copy: Path, policy: str) -> None:
    with pikepdf.open(source) as pdf:
        if pdf.is_encrypted:
            raise pikepdf.PasswordError
        values = (value for owner in _dictionaries(pdf) for value in (owner, owner.get("/V")))
        if any(isinstance(value, Dictionary) and "/ByteRange" in value for value in values):
            raise InputError("the PDF is signed, and enlarging its images would break the signature")
        for page in pdf.pages:
            page.externalize_inline_images(min_size=0)
        _filter_metadata(pdf, policy)
        pdf.save(copy, object_stream_mode=pikepdf.ObjectStreamMode.disable, **_AS_IT_IS)


def _images(pdf: pikepdf.Pdf) -> dict[int, str]:
    """The number of each image object, and where a reader would look for it. Thumbnails are left out."""
    thumbnails = {page.obj.Thumb.objgen for page in pdf.pages if "/Thumb" in page.obj}
    places = {}
    for number, page in reversed(list(enumerate(pdf.pages, 1))):
        for name, entry in page.obj.get("/Resources", Dictionary()).get("/XObject", Dictionary()).items():
            places[entry.objgen[0]] = f"the image {name} on page {number}"
    return {
        entry.objgen[0]: places.get(entry.objgen[0], "an image within a form or a mask")
        for entry in _dictionaries(pdf)
        if isinstance(entry, pikepdf.Stream) and entry.get("/Subtype") == Name.Image and entry.objgen not in thumbnails
    }


def _append_enlarged(update: _Update, stream: pikepdf.Object, image: Image, page: Page, quality: int | None) -> None:
    more = b""
    if image.needs_mask:
        alpha, number = page.mapped(lambda rows: rows[..., -1:], 1).open(), update.new_number()
        keys = {"/Subtype": Name.Image, "/ColorSpace": Name.DeviceGray, "/Width": alpha.width, "/Height": alpha.height}
        update.add_stream(number, keys | flate_keys(alpha), png.deflated(alpha))
        image.changes |= {"/Mask": None, "/SMask": None}
        more = b"/SMask %d 0 R" % number
    data = image.encoded(convert.without_extras(replace(page, alpha=False)), quality)
    update.add_stream(stream.objgen[0], dict(stream.stream_dict.items()) | image.changes, data, more)


def _append_images(copy: Path, enlarged: Callable[[Page], Page], quality: int | None, progress: bool) -> list[str]:
    left = []
    with pikepdf.open(copy) as pdf, copy.open("r+b") as file:
        images, update = _images(pdf), _Update(file, pdf.trailer)
        if not images:
            raise InputError("the PDF has no images: its text and drawings are sharp at any size")
        for number, place in tqdm(images.items(), unit="image", disable=None if progress else True, leave=False):
            stream = pdf.get_object(number, 0)
            try:
                with decoding():
                    image = Image(stream)
            except (InputError, pikepdf.PdfError, AttributeError) as error:
                left.append(f"{place} is left as it was: {first_line(error)}")
                continue
            _append_enlarged(update, stream, image, enlarged(image.page), quality)
        if len(left) == len(images):
            raise InputError(f"none of its images can be enlarged; {left[0]}")
        update.finish()
    return left


def rewrite(
    source: Path, draft: Path, enlarged: Callable[[Page], Page], policy: str, quality: int | None, progress: bool
) -> list[str]:
    """Returns a line for each image that could not be decoded."""
    copy = draft.with_name(f"{draft.name}.update")
    with contextlib.ExitStack() as cleanup:
        cleanup.callback(remove, copy)
        try:
            _write_plain_copy(source, copy, policy)
        except pikepdf.PasswordError as error:
            raise InputError("the PDF is protected by a password: save a copy without it first") from error
        except pikepdf.PdfError as error:
            reason = first_line(error).replace(str(source), "").strip(": ")
            raise InputError(f"the file is damaged or truncated ({reason})") from error
        left = _append_images(copy, enlarged, quality, progress)
        with pikepdf.open(copy) as pdf, draft.open("wb") as file:
            pdf.save(file, deterministic_id=True, **_AS_IT_IS)
    return left

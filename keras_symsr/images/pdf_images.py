"""A PDF's image objects as pages, and back.

The samples are enlarged as they are stored, so their colour space and decode array still hold and are left alone.
"""

import io
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pikepdf
from pikepdf import Array, Dictionary, Name
from PIL import JpegImagePlugin

from keras_symsr.errors import InputError
from keras_symsr.images import fax, jpeg, jpeg2000, pillow, png
from keras_symsr.images.formats import JPEG
from keras_symsr.images.picture import Page
from keras_symsr.imaging.raster import Raster, check_size
from keras_symsr.imaging.resize import widened

_CODECS = {"/DCTDecode": "jpeg", "/DCT": "jpeg", "/JPXDecode": "jpx", "/CCITTFaxDecode": "fax", "/CCF": "fax"}
_COMPONENTS = {"/DeviceGray": 1, "/CalGray": 1, "/Separation": 1, "/Indexed": 1, "/DeviceCMYK": 4}
_COMPONENTS |= {"/DeviceRGB": 3, "/CalRGB": 3, "/Lab": 3}
_COLOURS = {1: "grey", 3: "rgb", 4: "cmyk"}


def _listed(value: Any) -> list[Any]:
    return [] if value is None else list(value) if isinstance(value, Array) else [value]


def _components(space: Any) -> int:
    family = str(_listed(space)[0])
    if family in ("/ICCBased", "/DeviceN"):
        return int(space[1].N) if family == "/ICCBased" else len(space[1])
    if family not in _COMPONENTS:
        raise InputError(f"the colour space {family[1:]} is not supported")
    return _COMPONENTS[family]


class Image:
    """One image object. `changes` is what its dictionary needs for the result: None removes a key."""

    def __init__(self, stream: pikepdf.Object) -> None:
        self._stream, self._size = stream, (int(stream.Width), int(stream.Height))
        check_size(*self._size)
        self.changes: dict[str, Any] = dict.fromkeys(("/DecodeParms", "/DL", "/Length"))
        self._is_lossy, self._is_stencil = False, bool(stream.get("/ImageMask"))
        self._has_key = isinstance(stream.get("/Mask"), Array)
        # Whether its transparency lies in its own samples, so that the result needs a new soft mask.
        self.needs_mask = self._has_key
        self.page = self._decoded()

    def _content(self) -> tuple[bytes, str | None, Any]:
        """The data after every filter but a last one that is a picture's codec; that codec, and its parameters."""
        filters = _listed(self._stream.get("/Filter"))
        parameters = [*_listed(self._stream.get("/DecodeParms")), *[None] * len(filters)][: len(filters)]
        codec = _CODECS.get(str(filters[-1])) if filters else None
        own = (parameters.pop(), filters.pop())[0] if codec else None
        if Name.JBIG2Decode in filters:
            raise InputError("JBIG2 is not supported")
        content = self._stream.read_raw_bytes()
        if filters:
            with pikepdf.new() as scratch:
                keys = {"Filter": Array(map(Name, map(str, filters)))}
                keys["DecodeParms"] = Array(
                    [Dictionary({key: int(x) for key, x in (each or {}).items()}) for each in parameters]
                )
                content = scratch.make_stream(content, **keys).read_bytes(pikepdf.StreamDecodeLevel.specialized)
        return content, codec, own or {}

    def _fax(self, content: bytes, parameters: Any) -> np.ndarray:
        group, is_aligned = int(parameters.get("/K", 0)), bool(parameters.get("/EncodedByteAlign"))
        if group < 0 and is_aligned:
            raise InputError("group 4 with its rows aligned to bytes is not supported")
        has_line_ends = content.startswith((b"\0\0", b"\0\1")) or content[:2].hex().startswith("001")
        compression = 4 if group < 0 else 2 if is_aligned and not group and not has_line_ends else 3
        black = fax.decoded(content, int(parameters.get("/Columns", 1728)), self._size[1], compression, int(group > 0))
        return (black == bool(parameters.get("/BlackIs1")))[:, : self._size[0], None]

    def _unpacked(self, content: bytes, bits: int, channels: int) -> np.ndarray:
        (width, height), row_bytes = self._size, -(-self._size[0] * channels * bits // 8)
        rows = np.frombuffer(content, np.uint8, height * row_bytes).reshape(height, row_bytes)
        if bits < 8:
            rows = (rows[..., None] >> np.arange(8 - bits, -1, -bits, dtype=np.uint8)) & (2**bits - 1)
        elif bits == 16:
            rows = rows.view(">u2").astype(np.uint16)
        return rows.reshape(height, -1)[:, : width * channels].reshape(height, width, channels)

    def _looked_up(self, indices: np.ndarray, bits: int, space: Any) -> np.ndarray:
        table = space[3].read_bytes() if isinstance(space[3], pikepdf.Stream) else bytes(space[3])
        least, most = map(float, self._stream.get("/Decode", (0, 2**bits - 1)))
        count = _components(space[1])
        palette = np.frombuffer(table, np.uint8, len(table) // count * count).reshape(-1, count)
        self.changes |= {"/ColorSpace": space[1], "/Decode": None}
        entries = np.rint(np.linspace(least, most, 2**bits)).astype(int)
        return palette.take(entries, axis=0, mode="clip").take(indices[..., 0], axis=0, mode="clip")

    def _decoded(self) -> Page:
        content, codec, parameters = self._content()
        space, bits, facts = self._stream.get("/ColorSpace"), int(self._stream.get("/BitsPerComponent", 1)), {}
        alpha = None
        if codec == "jpeg":
            image = JpegImagePlugin.JpegImageFile(io.BytesIO(content))
            if (
                parameters.get("/ColorTransform", int(image.mode == "RGB")) != int(image.mode == "RGB")
                and "adobe" not in image.info
            ):
                raise InputError("JPEG with its own colour transform is not supported")
            check_size(*image.size)
            # Pillow inverts CMYK as it reads, and again as it writes.
            pixels, self._is_lossy, facts = pillow.samples(image), True, {"jpeg_step": jpeg.step(image)}
        elif codec == "jpx":
            pixels = jpeg2000.decode(content)
            if self._stream.get("/SMaskInData") == 1 and pixels.shape[2] > 1:
                pixels, alpha, self.needs_mask = pixels[..., :-1], pixels[..., -1:], True
            elif self._stream.get("/SMaskInData"):
                raise InputError("JPEG 2000 with a premultiplied mask is not supported")
            if pixels.shape[2] not in (1, 3) and space is None:
                raise InputError(f"JPEG 2000 of {pixels.shape[2]} channels and no colour space is not supported")
            space = Name("/DeviceRGB" if pixels.shape[2] == 3 else "/DeviceGray") if space is None else space
            pixels, bits = pixels[..., : _components(space)], 8 * pixels.itemsize
            self._is_lossy = pixels.shape[2] in (1, 3) and bits == 8 and jpeg2000.is_lossy(content, pixels)
            self.changes |= {"/ColorSpace": space, "/Decode": None, "/SMaskInData": None}
        elif codec == "fax":
            pixels, bits = self._fax(content, parameters), 1
        else:
            pixels = self._unpacked(content, bits, 1 if self._is_stencil else _components(space))
        keyed = self._keyed_out(255 - pixels if codec == "jpeg" and pixels.shape[2] == 4 else pixels)
        bilevel = bits == 1 and pixels.shape[2] == 1 and keyed is None
        if space is not None and _listed(space)[0] == Name.Indexed and not bilevel:
            pixels = self._looked_up(pixels, bits, space)
        elif bits < 8:
            pixels = widened(pixels, bits)
        if pixels.shape[2] not in _COLOURS:
            raise InputError(f"{pixels.shape[2]} inks are not supported")
        colour = "lab" if space is not None and _listed(space)[0] == Name.Lab else _COLOURS[pixels.shape[2]]
        if keyed is not None:
            alpha = ~keyed * pixels.dtype.type(np.iinfo(pixels.dtype).max)
        elif alpha is None:
            alpha = self._soft_mask(pixels)
        pixels = pixels if alpha is None else np.dstack([pixels, alpha])
        return Page(partial(Raster.of, pixels), colour, alpha is not None, bilevel=bilevel, **facts)  # type: ignore[arg-type]

    def _keyed_out(self, stored: np.ndarray) -> np.ndarray | None:
        """Where a range of colours stands for transparency. The result has other colours, and so needs a soft mask."""
        if not self._has_key:
            return None
        least, most = np.reshape([int(bound) for bound in _listed(self._stream.Mask)], (-1, 2)).T
        return ((least <= stored) & (stored <= most)).all(axis=2, keepdims=True)

    def _soft_mask(self, pixels: np.ndarray) -> np.ndarray | None:
        """As alpha, so that hidden colour does not bleed. The mask itself is an image, and is enlarged as one."""
        mask = self._stream.get("/SMask")
        if mask is None or "/Matte" in mask or "/SMask" in mask or list(mask.get("/Decode", [0, 1])) != [0, 1]:
            return None
        alpha = Image(mask).page.open().array()
        return alpha if (alpha.shape, alpha.dtype) == ((*pixels.shape[:2], 1), pixels.dtype) else None

    def encoded(self, page: Page, quality: int | None) -> Iterable[bytes]:
        """The data for a `page` without alpha, which also sets the `changes` that go with it."""
        raster = page.open()
        self.changes |= {"/Width": raster.width, "/Height": raster.height}
        if page.bilevel:
            parameters = Dictionary(K=-1, Columns=raster.width, Rows=raster.height)
            self.changes |= {"/Filter": Name.CCITTFaxDecode, "/DecodeParms": parameters}
            return [fax.encoded(np.concatenate([strip[..., 0] < 128 for strip in raster.strips()]))]
        self.changes["/BitsPerComponent"] = 8 * raster.dtype.itemsize
        if self._is_lossy and max(raster.width, raster.height) <= JPEG.max_side:
            self.changes["/Filter"] = Name.DCTDecode
            return jpeg.encoded(replace(page, colour=_COLOURS[raster.channels]), quality or JPEG.quality)
        self.changes |= flate_keys(raster)
        return png.deflated(raster)


def flate_keys(raster: Raster) -> dict[str, Any]:
    """What a dictionary says of `png.deflated(raster)`."""
    bits = 8 * raster.dtype.itemsize
    parameters = Dictionary(Predictor=15, Colors=raster.channels, BitsPerComponent=bits, Columns=raster.width)
    return {"/Filter": Name.FlateDecode, "/DecodeParms": parameters, "/BitsPerComponent": bits}

import io
import itertools
import struct

import imagecodecs
import numpy as np
import pytest
import pyvips
import tifffile
from PIL import Image

from keras_symsr import InputError, upscale
from keras_symsr.images.read import read_picture, read_pixels
from keras_symsr.imaging import raster
from keras_symsr.imaging.resize import to_unit
from tests.helpers import QUICK, levels_apart, noise, sample

LAYOUTS = {
    "one strip": {},
    "strips": {"rowsperstrip": 7, "byteorder": ">"},
    "tiles": {"tile": (16, 32)},
    "planes": {"planarconfig": "separate", "rowsperstrip": 9},
    "planes in tiles": {"planarconfig": "separate", "tile": (32, 16), "bigtiff": True},
}
KINDS = [
    *itertools.product(["minisblack", "miniswhite", "rgb"], ["uint8", "uint16", "float32"]),
    *itertools.product(["minisblack"], ["int16", "uint32", "int64", "float16", "float64"]),
    *itertools.product(["palette", "separated"], ["uint8", "uint16"]),
]


def stored_and_look(photometric, dtype):
    """Samples for a file, and what a reader should make of them, in 0..1."""
    white = 1 if "float" in dtype else np.iinfo(dtype).max
    channels = {"rgb": 3, "separated": 4}.get(photometric, 1)
    stored = (noise(37, 45, channels).astype(float) * 0.999 * white).astype(dtype)
    if photometric == "palette":
        colormap = (noise(3, white + 1) * 255).astype(np.uint16) * 257
        return stored, colormap.T[stored[..., 0]] / 65535, {"colormap": colormap}
    return stored, 1 - stored / white if photometric == "miniswhite" else stored / white, {}


GRID = [(*kind, codec) for kind in KINDS for codec in (None, "lzw", "deflate", "packbits", "zstd", "lzma")]
GRID += [(*kind, "lerc") for kind in KINDS if kind[1] not in ("int64", "float16")]


@pytest.mark.parametrize(("photometric", "dtype", "compression"), GRID)
def test_a_grid_of_files_reads_as_libtiff_reads_it(tmp_path, monkeypatch, photometric, dtype, compression):
    monkeypatch.setattr(raster, "STRIP_PIXELS", 11 * 45)
    (stored, look, options), path = stored_and_look(photometric, dtype), tmp_path / "in.tif"
    for layout in LAYOUTS.values():
        is_planar = "planarconfig" in layout
        if (is_planar and stored.shape[2] == 1) or (compression == "lerc" and "byteorder" in layout):
            continue
        predicted = compression in ("lzw", "zstd") and dtype != "int64"
        settings = {"photometric": photometric, "compression": compression, "predictor": predicted} | options | layout
        tifffile.imwrite(path, np.moveaxis(stored, 2, 0) if is_planar else stored.squeeze(), metadata=None, **settings)
        # That binding of libtiff turns inks into RGB.
        if photometric != "separated":
            theirs = imagecodecs.tiff_decode(path.read_bytes())
            np.testing.assert_array_equal(np.moveaxis(theirs, 0, 2) if is_planar else np.atleast_3d(theirs), stored)
        page = read_picture(path).pages[0]
        ours = read_pixels(path) if page.colour == "ink" else np.concatenate(list(page.open().strips()))
        np.testing.assert_allclose(to_unit(ours), look, atol=1e-3)


@pytest.mark.parametrize("compression", ["none", "lzw", "jpeg", "deflate"])
@pytest.mark.parametrize("layout", [{}, {"tile": True, "tile_width": 32, "tile_height": 32}, {"pyramid": True}])
@pytest.mark.parametrize("bands", [1, 3])
def test_files_that_libtiff_wrote_read_as_libvips_reads_them(tmp_path, compression, layout, bands):
    image = pyvips.Image.new_from_array(sample()[:150, :171, :bands], interpretation="srgb" if bands == 3 else "b-w")
    image.tiffsave(tmp_path / "in.tif", compression=compression, **layout)
    (page,) = read_picture(tmp_path / "in.tif").pages
    assert levels_apart(page.open().array(), np.atleast_3d(pyvips.Image.tiffload(tmp_path / "in.tif").numpy())) <= 1


@pytest.mark.parametrize("compression", ["raw", "group3", "group4", "tiff_ccitt", "tiff_lzw"])
@pytest.mark.parametrize("tags", [{}, {266: 2}, {262: 0}])
def test_one_bit_pages_read_as_pillow_reads_them(tmp_path, compression, tags):
    # Runs longer than the longest code of a fax.
    dots = np.hstack([noise(20, 37) > 0.5, np.zeros((20, 3000), bool), np.ones((20, 2700), bool)])
    Image.fromarray(dots).save(tmp_path / "in.tif", compression=compression, tiffinfo=tags)
    np.testing.assert_array_equal(
        read_pixels(tmp_path / "in.tif")[..., 0], Image.open(tmp_path / "in.tif").convert("L")
    )


@pytest.mark.parametrize("bits", [2, 4, 10, 12])
def test_odd_depths_keep_their_look(tmp_path, bits):
    levels = (noise(9, 13) * 2**bits).astype(np.uint8 if bits < 8 else np.uint16)
    rows = np.packbits((levels[..., None] >> np.arange(bits)[::-1] & 1).reshape(9, -1), axis=1)
    by_hand(tmp_path / "in.tif", rows.tobytes(), {256: 13, 257: 9, 258: bits, 262: 1, 277: 1})
    np.testing.assert_allclose(to_unit(read_pixels(tmp_path / "in.tif"))[..., 0], levels / (2**bits - 1), atol=1e-4)


def by_hand(path, content, tags):
    tags = {256: 64, 257: 48, 258: 8, 259: 1, 262: 6, 277: 3} | tags
    if 324 not in tags:
        tags = {273: 8, 278: tags[257], 279: len(content)} | tags
    content += bytes(len(content) % 2)
    entries = b"".join(struct.pack("<HHII", tag, 4, 1, tags[tag]) for tag in sorted(tags))
    path.write_bytes(
        struct.pack("<4sI", b"II*\0", 8 + len(content)) + content + struct.pack("<H", len(tags)) + entries + bytes(4)
    )
    return path


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("compression", ["raw", "tiff_lzw", "jpeg"])
def test_ycbcr_has_its_colours(tmp_path, picture, compression, orientation):
    for mode in ("YCbCr", "RGB"):
        options = {"compression": compression if mode == "YCbCr" else "raw", "tiffinfo": {274: orientation}}
        Image.fromarray(picture).convert(mode).save(tmp_path / f"{mode}.tif", **options)
    assert np.abs(read_pixels(tmp_path / "YCbCr.tif").astype(int) - read_pixels(tmp_path / "RGB.tif")).mean() < 2.5


def test_subsampled_ycbcr_has_its_colours_and_no_alpha(tmp_path, picture, enlarge):
    blocks = (
        np.asarray(Image.fromarray(picture).convert("YCbCr"))
        .reshape(24, 2, 32, 2, 3)
        .swapaxes(1, 2)
        .reshape(24, 32, 4, 3)
    )
    content = np.dstack([blocks[..., 0], blocks[..., 1:].mean(axis=2).astype(np.uint8)]).tobytes()
    result = tifffile.imread(enlarge(by_hand(tmp_path / "in.tif", content, {})))
    assert np.abs(result.astype(int) - upscale(picture, QUICK)).mean() < 2.5


@pytest.mark.parametrize("tiled", [False, True])
def test_old_style_jpeg(tmp_path, picture, tiled):
    stream = io.BytesIO()
    Image.fromarray(picture).save(stream, "JPEG", quality=95)
    content = stream.getvalue()
    scan = content.index(b"\xff\xda") + 14
    place = (
        {322: 64, 323: 48, 324: 8 + scan, 325: len(content) - scan}
        if tiled
        else {273: 8 + scan, 279: len(content) - scan}
    )
    path = by_hand(tmp_path / "in.tif", content, {259: 6, 512: 1, 513: 8, 514: len(content)} | place)
    assert np.abs(read_pixels(path).astype(int) - picture).mean() < 2.5


def test_a_grey_palette_gives_grey(tmp_path, photo, enlarge):
    photo.convert("L").convert("P").save(tmp_path / "in.tif")
    np.testing.assert_array_equal(tifffile.imread(enlarge(tmp_path / "in.tif")), upscale(photo.convert("L"), QUICK))


def test_float_min_is_white_keeps_its_values_and_its_look(tmp_path, enlarge):
    tifffile.imwrite(tmp_path / "in.tif", np.full((4, 5), 0.2, np.float32), photometric="miniswhite")
    with tifffile.TiffFile(enlarge(tmp_path / "in.tif")) as result:
        assert (result.pages.first.photometric.name, result.asarray()[3, 3]) == ("MINISWHITE", pytest.approx(0.2))
    assert Image.open(enlarge(tmp_path / "in.tif", ".jpg", allow_loss=True)).getpixel((3, 3)) == 204


def raw_with_preview(path, tags):
    with tifffile.TiffWriter(path) as file:
        file.write(np.zeros((8, 8, 3), np.uint8), subfiletype=1, subifds=1, extratags=tags, metadata=None)
        file.write(np.zeros((64, 64), np.uint16), photometric="cfa", metadata=None)


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda path: raw_with_preview(path, [(50706, "B", 4, (1, 4, 0, 0))]), "camera raw"),
        (lambda path: raw_with_preview(path, []), "camera raw"),
        (
            lambda path: tifffile.imwrite(path, np.zeros((5, 16, 16), "u1"), volumetric=True, tile=(16, 16)),
            "volume of 5",
        ),
        (lambda path: tifffile.imwrite(path, np.zeros((8, 8), "c8")), "COMPLEX"),
        (lambda path: by_hand(path, bytes(64 * 48 * 3), {262: 32845}), "LOGLUV"),
        (lambda path: by_hand(path, bytes(99), {259: 34661, 262: 2}), "JBIG"),
        (lambda path: by_hand(path, bytes(64 * 48 * 4), {262: 5, 277: 4, 332: 2}), "inks other than CMYK"),
    ],
)
def test_what_is_not_understood_is_refused_by_name_and_not_called_damaged(tmp_path, enlarge, write, cause):
    write(tmp_path / "in.tif")
    with pytest.raises(InputError, match=cause) as refusal:
        enlarge(tmp_path / "in.tif")
    assert "damaged" not in str(refusal.value).removeprefix(str(tmp_path))


def test_a_result_over_four_gigabytes_would_be_a_readable_bigtiff(tmp_path, photo, enlarge, monkeypatch):
    monkeypatch.setattr("keras_symsr.images.tiff._MOST_CLASSIC_BYTES", 0)
    exif = Image.Exif()
    exif[34665] = {42036: "A lens"}
    photo.save(tmp_path / "in.png", exif=exif)
    with tifffile.TiffFile(enlarge(tmp_path / "in.png", ".tif")) as result:
        assert (result.is_bigtiff, result.pages.first.tags[34665].value["LensModel"]) == (True, "A lens")
        np.testing.assert_array_equal(result.asarray(), upscale(photo, QUICK))


@pytest.mark.parametrize("ending", [".tif", ".png"])
def test_one_bit_pages_stay_so_on_request(tmp_path, enlarge, ending):
    page = Image.fromarray(sample()[..., 1] > 120)
    page.save(tmp_path / "in.tif", compression="group4")
    grey = np.asarray(Image.open(enlarge(tmp_path / "in.tif", ending)))
    grey_size, result = (tmp_path / f"out{ending}").stat().st_size, enlarge(tmp_path / "in.tif", ending, bilevel=True)
    assert Image.open(result).mode == "1"
    np.testing.assert_array_equal(Image.open(result), grey > 127)
    assert result.stat().st_size < grey_size / 5

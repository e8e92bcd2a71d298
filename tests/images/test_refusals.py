import struct
import zlib

import numpy as np
import pytest
import tifffile
from PIL import Image

from keras_symsr import InputError, upscale_file
from tests.helpers import QUICK, sample


@pytest.mark.parametrize("ending", [".png", ".jpg", ".tif", ".webp", ".gif", ".bmp", ".ppm"])
@pytest.mark.parametrize("kept", [0, 0.002, 0.5, 0.95])
def test_an_empty_or_truncated_file_leaves_no_output(tmp_path, enlarge, ending, kept):
    source = tmp_path / f"in{ending}"
    Image.fromarray(sample()).save(source)
    source.write_bytes(source.read_bytes()[: int(kept * source.stat().st_size)])
    with pytest.raises(InputError, match=f"^{source}: the file is [^\n]*(empty|truncated|damaged)[^\n]*$"):
        enlarge(source)
    assert list(tmp_path.iterdir()) == [source]


def test_a_tiff_cut_between_pages_is_not_taken_for_a_shorter_one(tmp_path, photo, enlarge):
    photo.save(tmp_path / "in.tif", save_all=True, append_images=[photo])
    with tifffile.TiffFile(tmp_path / "in.tif") as file:
        second = file.pages[1].offset
    (tmp_path / "in.tif").write_bytes((tmp_path / "in.tif").read_bytes()[:second])
    with pytest.raises(InputError, match="truncated"):
        enlarge(tmp_path / "in.tif")


def test_past_the_pixel_limit_the_header_is_enough(tmp_path, photo, enlarge):
    photo.save(tmp_path / "in.png")
    data = bytearray((tmp_path / "in.png").read_bytes())
    data[16:24] = struct.pack(">II", 30000, 20000)
    data[29:33] = zlib.crc32(data[12:29]).to_bytes(4)
    (tmp_path / "in.png").write_bytes(data)
    with pytest.raises(InputError, match="30000x20000 is past the limit"):
        enlarge(tmp_path / "in.png")


def test_a_format_that_would_lose_something_says_what(tmp_path, enlarge):
    pages = np.full((2, 4, 5, 4), 30000, np.uint16)
    tifffile.imwrite(tmp_path / "in.tif", pages, photometric="rgb", extrasamples=["unassalpha"])
    with pytest.raises(InputError, match="lose all but the first of 2 pages and the 16-bit depth and the transparency"):
        enlarge(tmp_path / "in.tif", ".jpg")
    on_white = 255 * ((30000 / 65535) ** 2 + 1 - 30000 / 65535)
    assert Image.open(enlarge(tmp_path / "in.tif", ".jpg", allow_loss=True)).getpixel((1, 1))[0] == pytest.approx(
        on_white, abs=1
    )


def test_an_opaque_alpha_channel_is_no_loss(tmp_path, photo, enlarge):
    photo.convert("RGBA").save(tmp_path / "in.png")
    assert Image.open(enlarge(tmp_path / "in.png", ".jpg")).size == (80, 60)


def test_a_side_that_the_format_cannot_hold(tmp_path, enlarge):
    Image.new("RGB", (9000, 2)).save(tmp_path / "in.png")
    with pytest.raises(InputError, match="16383"):
        enlarge(tmp_path / "in.png", ".webp")


def test_existing_files_are_safe(tmp_path, photo):
    photo.save(tmp_path / "in.png")
    (tmp_path / "link.png").symlink_to(tmp_path / "in.png")
    (tmp_path / "mine.png").write_text("mine")
    with pytest.raises(InputError, match="already exists"):
        upscale_file(tmp_path / "in.png", tmp_path / "mine.png", QUICK)
    with pytest.raises(InputError, match="the input itself"):
        upscale_file(tmp_path / "in.png", tmp_path / "link.png", QUICK, overwrite=True)
    assert (tmp_path / "mine.png").read_text() == "mine"

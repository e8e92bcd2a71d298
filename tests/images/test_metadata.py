import io
import re
import struct
import zlib

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms, ImageOps, PngImagePlugin
from PIL.ExifTags import GPS, IFD, Base
from PIL.TiffImagePlugin import ImageFileDirectory_v2

from keras_symsr import InputError, upscale
from keras_symsr.imaging.metrics import psnr
from tests.helpers import QUICK, cli, levels_apart, png_chunk, xmp_packet

PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
XMP = b"""<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description xmlns:exif="e" xmlns:ps="p" xmlns:dc="d" exif:GPSLatitude="51,3N"><ps:City>Ghent</ps:City>
<dc:title>A title</dc:title></rdf:Description></rdf:RDF></x:xmpmeta>"""
ENDINGS = [".jpg", ".png", ".webp", ".tif", ".avif"]


def save_tagged(image, path):
    exif = Image.Exif()
    exif.update({Base.Make: "A maker", IFD.Exif: {Base.LensModel: "A lens"}, IFD.GPSInfo: {GPS.GPSMapDatum: "A place"}})
    if path.suffix == ".tif":
        exif[Base.XMLPacket] = XMP
    chunks = PngImagePlugin.PngInfo()
    chunks.add_itxt("XML:com.adobe.xmp", XMP.decode())
    chunks.add_text("exif:GPSMapDatum", "A place")
    image.save(path, exif=exif.tobytes(), xmp=XMP, icc_profile=PROFILE, pnginfo=chunks)
    return path


@pytest.mark.parametrize("source", ENDINGS)
@pytest.mark.parametrize("target", ENDINGS)
def test_profile_exif_and_xmp_are_kept_but_not_the_location(tmp_path, photo, enlarge, source, target):
    path = enlarge(save_tagged(photo, tmp_path / f"in{source}"), target)
    result = Image.open(path)
    assert result.info["icc_profile"] == PROFILE
    assert (result.getexif()[Base.Make], result.getexif().get_ifd(IFD.Exif)[Base.LensModel]) == ("A maker", "A lens")
    assert b"A title" in result.info["xmp"]
    assert not any(secret in path.read_bytes() for secret in (b"A place", b"Ghent", b"51,3N"))


@pytest.mark.parametrize("ending", ENDINGS)
def test_everything_or_nothing_on_request(tmp_path, photo, enlarge, ending):
    source = save_tagged(photo, tmp_path / f"in{ending}")
    everything = Image.open(enlarge(source, metadata="all"))
    assert everything.getexif().get_ifd(IFD.GPSInfo)[GPS.GPSMapDatum] == "A place"
    assert b"Ghent" in everything.info["xmp"]
    nothing = enlarge(source, metadata="none")
    assert not any(text in nothing.read_bytes() for text in (b"A maker", b"A title", b"A place"))
    assert not Image.open(nothing).info.get("icc_profile")


def test_the_thumbnail_is_dropped_unless_asked_for(tmp_path, photo, enlarge):
    thumbnail = io.BytesIO()
    photo.resize((8, 8)).save(thumbnail, "JPEG")
    second = ImageFileDirectory_v2()
    second.update({Base.JpegIFOffset: 56, Base.JpegIFByteCount: thumbnail.tell()})
    first = struct.pack("<4sIHHHI4sI", b"II*\0", 8, 1, Base.Make, 2, 4, b"abc", 26)
    photo.save(tmp_path / "in.jpg", exif=b"Exif\0\0" + first + second.tobytes(26) + thumbnail.getvalue())
    assert thumbnail.getvalue() not in enlarge(tmp_path / "in.jpg").read_bytes()
    assert Image.open(enlarge(tmp_path / "in.jpg", metadata="all")).getexif().get_ifd(IFD.IFD1)[514] == thumbnail.tell()


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("orientation", range(1, 9))
def test_each_orientation_displays_as_the_input_does(tmp_path, photo, enlarge, ending, orientation):
    exif = Image.Exif()
    exif[Base.Orientation] = orientation
    photo.save(tmp_path / f"in{ending}", exif=exif, lossless=True, quality=98)
    shown = [
        ImageOps.exif_transpose(Image.open(path))
        for path in (tmp_path / f"in{ending}", enlarge(tmp_path / f"in{ending}"))
    ]
    assert psnr(np.asarray(upscale(shown[0], QUICK)).astype(float), np.asarray(shown[1])) > 38


@pytest.mark.parametrize("ending", [".jpg", ".png", ".tif", ".bmp"])
def test_dpi_is_multiplied_on_each_axis(tmp_path, photo, enlarge, ending):
    photo.save(tmp_path / f"in{ending}", dpi=(200, 100))
    assert Image.open(enlarge(tmp_path / f"in{ending}", scale=1.5)).info["dpi"] == pytest.approx((300, 150), abs=0.1)


def test_dpi_turns_with_the_picture(tmp_path, photo, enlarge):
    exif = Image.Exif()
    exif[Base.Orientation] = 6
    photo.save(tmp_path / "in.jpg", dpi=(200, 100), exif=exif)
    assert Image.open(enlarge(tmp_path / "in.jpg")).info["dpi"] == (200, 400)


def test_dpi_is_not_invented(tmp_path, photo, enlarge):
    source = save_tagged(photo, tmp_path / "in.jpg")
    assert "dpi" not in Image.open(enlarge(source, ".png")).info
    assert enlarge(source, ".bmp").read_bytes()[38:46] == bytes(8)
    jpeg = Image.open(enlarge(source))
    assert (jpeg.info["jfif_unit"], jpeg.getexif().get(Base.XResolution)) == (0, None)
    with tifffile.TiffFile(enlarge(source, ".tif")) as tiff:
        assert tiff.pages.first.resolutionunit == tifffile.RESUNIT.NONE


def test_gamma_is_kept_or_applied(tmp_path, enlarge):
    chunks = PngImagePlugin.PngInfo()
    chunks.add(b"gAMA", (100000).to_bytes(4))
    Image.new("L", (8, 8), 64).save(tmp_path / "in.png", pnginfo=chunks)
    assert Image.open(enlarge(tmp_path / "in.png")).info["gamma"] == 1
    assert levels_apart(Image.open(enlarge(tmp_path / "in.png", ".tif")), 255 * (64 / 255) ** (1 / 2.2)) < 1


def test_broken_exif_does_not_stop_the_picture(tmp_path, photo, enlarge):
    photo.save(tmp_path / "in.jpg", exif=b"Exif\0\0nonsense", xmp=b"<unclosed GPSLatitude")
    result = enlarge(tmp_path / "in.jpg")
    assert Image.open(result).size == (80, 60)
    assert b"GPS" not in result.read_bytes()


HIDING_PLACES = [
    ('xmlns:dji="http://www.dji.com/drone-dji/1.0/" dji:LRFTargetLat="12.3456"', ""),
    ('xmlns:geo="http://www.w3.org/2003/01/geo/wgs84_pos#"', "<geo:Point><geo:lat>12.3456</geo:lat></geo:Point>"),
    ("", '<GPSLatitude xmlns="http://ns.adobe.com/exif/1.0/">12.3456</GPSLatitude>'),
    ('xmlns:dc="http://ns.adobe.com/photoshop/1.0/" dc:City="12.3456"', ""),
    ('xmlns:GImage="http://ns.google.com/photos/1.0/image/" GImage:Data="12.3456"', ""),
    ('xmlns:g="g"', '<d:subject><rdf:Bag><rdf:li g:at="12.3456">cat</rdf:li></rdf:Bag></d:subject>'),
    ("", "<d:coverage>12.3456</d:coverage><!-- 12.3456 -->12.3456"),
]


@pytest.mark.parametrize(("attributes", "body"), HIDING_PLACES)
def test_only_known_properties_are_safe(tmp_path, photo, enlarge, attributes, body):
    credit = 'xmlns:d="http://purl.org/dc/elements/1.1/" d:rights="A credit" '
    photo.save(tmp_path / "in.jpg", xmp=xmp_packet(credit + attributes, body))
    safe = enlarge(tmp_path / "in.jpg").read_bytes()
    assert (b"A credit" in safe, b"12.3456" in safe) == (True, False)
    assert b"12.3456" in enlarge(tmp_path / "in.jpg", metadata="all").read_bytes()


def test_only_known_png_text_and_exif_tags_are_safe(tmp_path, photo, enlarge):
    text, exif = PngImagePlugin.PngInfo(), Image.Exif()
    for key in ("GPSLatitude", "photoshop:City", "Where"):
        text.add_text(key, "12.3456")
    text.add_itxt("Author", "Ōe")
    exif.update({0xC7B5: "12.3456", IFD.Exif: {0x9999: "12.3456", Base.MakerNote: b"12.3456"}})
    photo.save(tmp_path / "in.png", pnginfo=text, exif=exif)
    result = enlarge(tmp_path / "in.png")
    assert b"12.3456" not in result.read_bytes()
    assert Image.open(result).text == {"Author": "Ōe"}


@pytest.mark.parametrize("ending", [*ENDINGS, ".jp2", ".heic"])
@pytest.mark.parametrize("encoding", ["utf-8", "latin-1"])
def test_exif_text_is_kept_byte_for_byte(tmp_path, photo, enlarge, ending, encoding):
    exif, notice = Image.Exif(), "© 2024 Größe Café".encode(encoding)
    exif[Base.Copyright] = notice
    photo.save(tmp_path / "in.jpg", exif=exif.tobytes())
    between = enlarge(tmp_path / "in.jpg", ending).rename(tmp_path / f"between{ending}")
    assert notice + b"\0" in between.read_bytes()
    assert notice + b"\0" in enlarge(between, ".png").read_bytes()


def test_a_makers_note_stays_where_its_own_pointers_expect_it(tmp_path, photo, enlarge):
    exif = Image.Exif()
    exif.update({Base.Orientation: 1, Base.Make: "A maker", IFD.Exif: {Base.MakerNote: b"a note of its own"}})
    photo.save(tmp_path / "in.jpg", exif=exif)
    blocks = [
        Image.open(path).info["exif"] for path in (tmp_path / "in.jpg", enlarge(tmp_path / "in.jpg", metadata="all"))
    ]
    assert blocks[0].index(b"a note") == blocks[1].index(b"a note")


@pytest.mark.parametrize("source", [".jpg", ".tif"])
@pytest.mark.parametrize("target", [".jpg", ".webp"])
def test_iptc_credits_are_kept_and_its_city_is_not(tmp_path, photo, enlarge, source, target):
    fields = {80: "Größe".encode("cp1252"), 116: "© <Studio>".encode(), 120: b"A caption", 90: b"Sampletown"}
    records = b"".join(b"\x1c\x02" + struct.pack(">BH", key, len(text)) + text for key, text in fields.items())
    if source == ".jpg":
        block = b"Photoshop 3.0\08BIM\x04\x04\0\0" + len(records).to_bytes(4) + records
        photo.save(tmp_path / "in.jpg", extra=b"\xff\xed" + (len(block) + 2).to_bytes(2) + block)
    else:
        longs = records.ljust(-(-len(records) // 4) * 4, b"\0")
        tifffile.imwrite(
            tmp_path / "in.tif", np.asarray(photo), byteorder=">", extratags=[(33723, 4, len(longs) // 4, longs)]
        )
    packet = Image.open(enlarge(tmp_path / f"in{source}", target)).info["xmp"].decode()
    assert [text in packet for text in ("Größe", "© &lt;Studio&gt;", "A caption", "Sampletown")] == [True] * 3 + [False]


def test_an_orientation_in_xmp_alone_is_applied(tmp_path, photo, enlarge):
    photo.save(
        tmp_path / "in.jpg", quality=98, xmp=xmp_packet('xmlns:t="http://ns.adobe.com/tiff/1.0/" t:Orientation="6"')
    )
    result = Image.open(enlarge(tmp_path / "in.jpg"))
    assert psnr(np.asarray(upscale(photo.rotate(-90, expand=True), QUICK)).astype(float), np.asarray(result)) > 33
    assert b"Orientation" not in result.info["xmp"]


def test_a_panoramas_sizes_are_enlarged(tmp_path, photo, enlarge):
    names = "CroppedAreaImageWidth", "CroppedAreaImageHeight", "FullPanoWidth", "FullPanoHeight", "CroppedAreaLeft"
    sizes = " ".join(f'P:{name}Pixels="{10 + n}"' for n, name in enumerate(names))
    body = "<P:CroppedAreaTopPixels>15</P:CroppedAreaTopPixels>"
    photo.save(
        tmp_path / "in.jpg", xmp=xmp_packet(f'xmlns:P="http://ns.google.com/photos/1.0/panorama/" {sizes}', body)
    )
    packet = Image.open(enlarge(tmp_path / "in.jpg")).info["xmp"]
    assert list(map(int, re.findall(rb'Pixels[=">]+(\d+)', packet))) == [20, 22, 24, 26, 28, 30]


@pytest.mark.parametrize("orientation", [1, 6])
def test_a_face_box_is_right_or_gone(tmp_path, photo, enlarge, orientation):
    names = 'xmlns:r="http://www.metadataworkinggroup.com/schemas/regions/" xmlns:d="http://ns.adobe.com/xap/1.0/sType/Dimensions#"'
    body = '<r:Regions rdf:parseType="Resource"><r:AppliedToDimensions d:w="40" d:h="30"/></r:Regions>'
    exif = Image.Exif()
    exif[Base.Orientation] = orientation
    photo.save(tmp_path / "in.jpg", exif=exif, xmp=xmp_packet(names, body))
    packet = Image.open(enlarge(tmp_path / "in.jpg", metadata="all")).info["xmp"]
    assert re.findall(rb'd:[wh]="(\d+)"', packet) == ([b"80", b"60"] if orientation == 1 else [])


def test_a_gain_map_and_a_motion_clip_are_reported_and_no_longer_claimed(tmp_path, photo):
    claim, gain_map = (
        xmp_packet('xmlns:hdrgm="http://ns.adobe.com/hdr-gain-map/1.0/" hdrgm:Version="1.0"'),
        io.BytesIO(),
    )
    photo.save(gain_map, "JPEG", xmp=claim)
    (tmp_path / "in.jpg").write_bytes(2 * gain_map.getvalue() + b"\0\0\0\x18ftypmp42")
    result = cli("upscale", tmp_path / "in.jpg", "-o", tmp_path / "out.jpg", "-m", QUICK, "--metadata", "all")
    assert (result.returncode, result.stderr) == (
        0,
        f"{tmp_path / 'in.jpg'}: not carried over: the gain map, the motion clip\n",
    )
    assert b"hdrgm" not in (tmp_path / "out.jpg").read_bytes()


def test_a_long_xmp_packet_does_not_stop_a_png(tmp_path, photo, enlarge):
    text = PngImagePlugin.PngInfo()
    packet = xmp_packet('xmlns:dc="http://purl.org/dc/elements/1.1/" dc:rights="A credit"', " " * 2_000_000)
    text.add_itxt("XML:com.adobe.xmp", packet.decode(), zip=True)
    photo.save(tmp_path / "in.png", pnginfo=text)
    assert b"A credit" in Image.open(enlarge(tmp_path / "in.png", ".jpg")).info["xmp"]


def tagged_png(path, colour, **chunks):
    rows = b"".join(b"\0" + bytes(colour) * 8 for _ in range(8))
    chunks = {"IHDR": struct.pack(">IIBB3x", 8, 8, 8, 2), **chunks, "IDAT": zlib.compress(rows), "IEND": b""}
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(png_chunk(name.encode(), body) for name, body in chunks.items()))
    return path


def test_hdr_samples_are_never_written_untagged(tmp_path, enlarge):
    chunks = {"cICP": bytes([9, 16, 0, 1]), "cLLI": bytes(range(8))}
    source = tagged_png(tmp_path / "in.png", (120, 90, 60), **chunks)
    for policy in ("safe", "none"):
        content = enlarge(source, metadata=policy).read_bytes()
        assert all(png_chunk(name.encode(), body) in content for name, body in chunks.items())
    with pytest.raises(InputError, match="HDR or wide-gamut"):
        enlarge(source, ".tif")


P3_CHROMATICITIES = np.array([31270, 32900, 68000, 32000, 26500, 69000, 15000, 6000], ">u4").tobytes()


@pytest.mark.parametrize("chunks", [{"cICP": bytes([12, 13, 0, 1])}, {"cHRM": P3_CHROMATICITIES}])
def test_wide_gamut_gets_a_profile_or_is_converted(tmp_path, enlarge, chunks):
    source = tagged_png(tmp_path / "in.png", (200, 100, 80), **chunks)
    # Display P3's (200, 100, 80), by the matrix of CSS Color 4.
    in_srgb = 215, 93, 73
    tagged = Image.open(enlarge(source, ".tif"))
    shown = ImageCms.profileToProfile(tagged, io.BytesIO(tagged.info["icc_profile"]), ImageCms.createProfile("sRGB"))
    assert levels_apart(shown, in_srgb) <= 3
    assert levels_apart(Image.open(enlarge(source, ".bmp")), in_srgb) <= 3
    assert levels_apart(Image.open(enlarge(source, metadata="none")), in_srgb) <= 3

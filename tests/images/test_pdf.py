import io
import zlib

import imagecodecs
import numpy as np
import pikepdf
import pypdfium2
import pytest
from pikepdf import Array, Dictionary, Name
from PIL import Image

from keras_symsr import InputError
from keras_symsr.images import fax
from tests.helpers import sample, xmp_packet

PHOTO = np.ascontiguousarray(sample()[20:80, 70:161])
GREY = PHOTO[..., 1]
DARK = GREY < 120


def jpeg(mode):
    stream, exif = io.BytesIO(), Image.Exif()
    exif.update({274: 6, 34853: {18: "A place"}})
    Image.fromarray(PHOTO).convert(mode).save(stream, "JPEG", quality=95, exif=exif)
    return stream.getvalue()


def flate(samples):
    return {"data": zlib.compress(samples.tobytes()), "Filter": Name.FlateDecode}


def image(pdf, data, **keys):
    keys = {"BitsPerComponent": 8, "ColorSpace": Name.DeviceRGB, "Width": 91, "Height": 60} | keys
    keys = {
        key: value(pdf) if callable(value) and not isinstance(value, pikepdf.Object) else value
        for key, value in keys.items()
    }
    return pdf.make_stream(data, Subtype=Name.Image, **{key: value for key, value in keys.items() if value is not None})


GREY_SPACE, ONE_BIT = {"ColorSpace": Name.DeviceGray}, {"ColorSpace": Name.DeviceGray, "BitsPerComponent": 1}
STENCIL = flate(np.packbits(~DARK, axis=1)) | {"ImageMask": True, "ColorSpace": None, "BitsPerComponent": None}
PALETTED = Image.fromarray(PHOTO).quantize(200)
FAX = ONE_BIT | {"data": fax.encoded(DARK), "Filter": Name.CCITTFaxDecode}
IMAGES = {
    "JPEG": {"data": jpeg("RGB"), "Filter": Name.DCTDecode},
    "JPEG under Flate": {"data": zlib.compress(jpeg("L")), "Filter": Array([Name.FlateDecode, Name.DCTDecode])}
    | GREY_SPACE,
    "CMYK JPEG": {"data": jpeg("CMYK"), "Filter": Name.DCTDecode, "ColorSpace": Name.DeviceCMYK, "Decode": [1, 0] * 4},
    "JPEG 2000": {"data": bytes(imagecodecs.jpeg2k_encode(PHOTO, 0)), "Filter": Name.JPXDecode, "ColorSpace": None},
    "JPEG 2000 with its mask inside": {
        "data": bytes(imagecodecs.jpeg2k_encode(np.dstack([PHOTO, DARK * np.uint8(255)]), 0))
    }
    | {"Filter": Name.JPXDecode, "ColorSpace": None, "SMaskInData": 1},
    "Flate": flate(PHOTO),
    "inverted": flate(~GREY) | GREY_SPACE | {"Decode": [1, 0]},
    "16 bits": flate((PHOTO * np.uint16(257)).astype(">u2")) | {"BitsPerComponent": 16},
    "4 bits": flate(np.pad(GREY, [(0, 0), (0, 1)]).reshape(60, -1, 2) // 16 @ np.array([16, 1], np.uint8))
    | GREY_SPACE
    | {"BitsPerComponent": 4},
    "indexed": flate(np.asarray(PALETTED))
    | {"ColorSpace": Array([Name.Indexed, Name.DeviceRGB, 199, bytes(PALETTED.getpalette()[:600])])},
    "1 bit": flate(np.packbits(~DARK, axis=1)) | ONE_BIT,
    "fax": FAX | {"DecodeParms": Dictionary(K=-1, Columns=91)},
    "fax, black is 1": FAX | {"DecodeParms": Dictionary(K=-1, Columns=91, BlackIs1=True), "Decode": [1, 0]},
    "stencil": STENCIL,
    "soft mask": flate(PHOTO) | {"SMask": lambda pdf: image(pdf, **flate(GREY), **GREY_SPACE)},
    "stencil mask": flate(PHOTO) | {"Mask": lambda pdf: image(pdf, **STENCIL)},
    "colour key": flate(np.where(DARK[..., None], np.uint8([0, 255, 0]), PHOTO)) | {"Mask": [0, 0, 255, 255, 0, 0]},
}


def document(*images):
    """Two pages that share the images, over a line of text."""
    pdf = pikepdf.new()
    font = Dictionary(Type=Name.Font, Subtype=Name.Type1, BaseFont=Name.Helvetica)
    shared = Dictionary({f"/Im{n}": image(pdf, **keys) for n, keys in enumerate(images)})
    drawn = b"".join(b"q 182 0 0 120 0 30 cm /Im%d Do Q " % n for n in range(len(images)))
    for rotation in (0, 90):
        page = pdf.add_blank_page(page_size=(182, 150))
        page.Rotate, page.Resources = rotation, Dictionary(XObject=shared, Font=Dictionary(F=font))
        page.Contents = pdf.make_stream(drawn + b"BT /F 12 Tf 9 9 Td (Some words) Tj ET")
    return pdf


def rendered(path):
    return [np.asarray(page.render(0.5).to_pil().convert("RGB")).astype(int) for page in pypdfium2.PdfDocument(path)]


def images_of(pdf):
    return [entry for entry in pdf.objects if isinstance(entry, pikepdf.Stream) and entry.get("/Subtype") == Name.Image]


@pytest.mark.parametrize("name", IMAGES)
def test_each_kind_of_image_is_enlarged_once_and_looks_the_same(tmp_path, enlarge, name, caplog):
    document(IMAGES[name]).save(tmp_path / "in.pdf")
    result = enlarge(tmp_path / "in.pdf")
    assert not caplog.text
    for before, after in zip(rendered(tmp_path / "in.pdf"), rendered(result), strict=True):
        assert before.std() > 20
        assert np.abs(before - after).mean() < 4
    with pikepdf.open(result) as pdf:
        assert pdf.check_pdf_syntax() == []
        assert [(each.Width, each.Height) for each in images_of(pdf)] == [(182, 120)] * (
            1 + ("mask" in name or "key" in name)
        )
        assert (images_of(pdf)[0].Filter == Name.CCITTFaxDecode) == (name in ("1 bit", "stencil") or "fax" in name)
    assert [page.get_textpage().get_text_bounded() for page in pypdfium2.PdfDocument(result)] == ["Some words"] * 2
    assert b"A place" not in result.read_bytes()


def test_links_bookmarks_and_credits_stay_and_the_place_goes(tmp_path, enlarge):
    pdf = document(IMAGES["JPEG"])
    with pdf.open_outline() as outline:
        outline.root.append(pikepdf.OutlineItem("Second", 1))
    pdf.pages[0].Annots = [Dictionary(Subtype=Name.Link, Rect=[0, 0, 9, 9], Dest=[pdf.pages[1].obj, Name.Fit])]
    pdf.docinfo.Author, pdf.docinfo.Where = "An author", "12.3456"
    pdf.Root.Metadata = pdf.make_stream(xmp_packet('xmlns:e="http://ns.adobe.com/exif/1.0/" e:GPSLatitude="12.3456"'))
    pdf.save(tmp_path / "in.pdf", object_stream_mode=pikepdf.ObjectStreamMode.generate, fix_metadata_version=False)
    with pikepdf.open(enlarge(tmp_path / "in.pdf")) as result, result.open_outline() as outline:
        assert (
            outline.root[0].destination[0].objgen == result.pages[0].Annots[0].Dest[0].objgen == result.pages[1].objgen
        )
        assert dict(result.docinfo) == {"/Author": "An author"}
        assert b"12.3456" not in result.Root.Metadata.read_bytes()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.pdf", "out.pdf"]


def test_an_image_that_cannot_be_decoded_is_left_and_named(tmp_path, enlarge, caplog):
    document(IMAGES["Flate"], {"data": b"no picture", "Filter": Name.DCTDecode}).save(tmp_path / "in.pdf")
    with pikepdf.open(enlarge(tmp_path / "in.pdf")) as result:
        assert [each.Width for each in images_of(result)] == [182, 91]
        assert images_of(result)[1].read_raw_bytes() == b"no picture"
    assert "the image /Im1 on page 1 is left as it was" in caplog.text


def signed():
    pdf = document(IMAGES["Flate"])
    field = pdf.make_indirect(Dictionary(FT=Name.Sig, V=Dictionary(ByteRange=[0, 1, 2, 3], Contents=b"x")))
    pdf.Root.AcroForm = Dictionary(Fields=[field])
    return pdf


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda path: document().save(path), "has no images"),
        (lambda path: document(IMAGES["Flate"]).save(path, encryption=pikepdf.Encryption("a", "b")), "password"),
        (lambda path: document(IMAGES["Flate"]).save(path, encryption=pikepdf.Encryption("a", "")), "password"),
        (lambda path: signed().save(path), "signed"),
        (lambda path: path.write_bytes(b"%PDF-1.7\n1 0 obj"), "damaged"),
    ],
)
def test_refusals_leave_nothing(tmp_path, enlarge, write, cause):
    write(tmp_path / "in.pdf")
    with pytest.raises(InputError, match=f"in.pdf: .*{cause}"):
        enlarge(tmp_path / "in.pdf")
    assert [path.name for path in tmp_path.iterdir()] == ["in.pdf"]

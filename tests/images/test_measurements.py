import numpy as np
import pytest
import tifffile

from keras_symsr import upscale
from tests.helpers import QUICK, noise

ORIGIN = 500000.0, 5200000.0


def geo_tags(no_data=None, raster_type=1):
    """UTM zone 32N, with pixels of 10 m."""
    keys = 1, 1, 0, 3, 1024, 0, 1, 1, 1025, 0, 1, raster_type, 3072, 0, 1, 32632
    tags = [(33550, "d", 3, (10, 10, 0)), (33922, "d", 6, (0, 0, 0, *ORIGIN, 0)), (34735, "H", 16, keys)]
    return tags + ([(42113, "s", 0, no_data)] if no_data else [])


@pytest.mark.parametrize(("raster_type", "tiepoint"), [(1, 0), (2, 0.5)], ids=["area", "point"])
@pytest.mark.parametrize("order", "<>")
def test_a_map_keeps_its_place(tmp_path, picture, enlarge, raster_type, tiepoint, order):
    tifffile.imwrite(tmp_path / "in.tif", picture, extratags=geo_tags(raster_type=raster_type), byteorder=order)
    with tifffile.TiffFile(enlarge(tmp_path / "in.tif")) as result:
        found = result.geotiff_metadata
    assert (found["ProjectedCSTypeGeoKey"], found["ModelPixelScale"]) == (32632, [5, 5, 0])
    assert found["ModelTiepoint"] == [tiepoint, tiepoint, 0, *ORIGIN, 0]
    assert not tifffile.TiffFile(enlarge(tmp_path / "in.tif", metadata="none")).is_geotiff


def test_a_rotated_map_keeps_its_corners(tmp_path, picture, enlarge, caplog):
    matrix = np.array([[8, 6, 0, ORIGIN[0]], [6, -8, 0, ORIGIN[1]], [0, 0, 0, 0], [0, 0, 0, 1]])
    tifffile.imwrite(tmp_path / "in.tif", picture, extratags=[(34264, "d", 16, matrix.ravel().tolist()), geo_tags()[2]])
    found = tifffile.TiffFile(enlarge(tmp_path / "in.tif", scale=3)).geotiff_metadata["ModelTransformation"]
    np.testing.assert_allclose(np.dot(found, [192, 144, 0, 1]), matrix @ [64, 48, 0, 1])
    enlarge(tmp_path / "in.tif", ".png")
    assert "not carried over: the georeferencing" in caplog.text


@pytest.mark.parametrize("scale", [2, 1.5, 8])
@pytest.mark.parametrize(
    ("dtype", "hole", "tagged"),
    [("int16", -9999, True), ("uint8", 0, True), ("float32", -9999, True), ("float64", np.nan, False)]
    + [("float32", np.finfo("f4").min, tagged) for tagged in (True, False)],
)
def test_holes_stay_holes_and_spare_their_neighbours(tmp_path, enlarge, dtype, hole, tagged, scale):
    heights = np.tile(100 + np.arange(64), (48, 1)).astype(dtype)
    tifffile.imwrite(tmp_path / "whole.tif", heights)
    expected = tifffile.imread(enlarge(tmp_path / "whole.tif", scale=scale)).astype(float)
    heights[16:32, 24:40] = hole
    tifffile.imwrite(tmp_path / "in.tif", heights, extratags=geo_tags(repr(float(hole))) if tagged else [])
    with tifffile.TiffFile(enlarge(tmp_path / "in.tif", scale=scale)) as file:
        result = file.asarray()
        assert (42113 in file.pages.first.tags) == tagged
    inside = np.s_[int(16 * scale) : int(32 * scale), int(24 * scale) : int(40 * scale)]
    np.testing.assert_array_equal(result[inside], hole)
    errors = np.abs(result - expected)
    errors[inside] = 0
    assert errors.max() <= 2


def test_nan_in_an_array_marks_a_hole():
    values = noise(9, 12)
    values[4, 5] = np.nan
    assert np.argwhere(np.isnan(upscale(values, QUICK))).tolist() == [[8, 10], [8, 11], [9, 10], [9, 11]]
    assert np.isnan(upscale(np.full((3, 3), np.nan), QUICK)).all()


@pytest.mark.parametrize(("size", "offset"), [(1e-200, 0), (1e-3, 1e9)])
def test_doubles_keep_digits_that_float32_lacks(size, offset):
    values = noise(9, 12).astype(float)
    np.testing.assert_allclose(
        (upscale(values * size + offset, QUICK) - offset) / size, upscale(values, QUICK), atol=1e-3
    )


def test_a_mask_becomes_alpha(tmp_path, picture, enlarge):
    with tifffile.TiffWriter(tmp_path / "in.tif") as file:
        file.write(picture, extratags=geo_tags(), metadata=None)
        file.write(np.tile(np.arange(64) >= 16, (48, 1)), photometric="mask", subfiletype=4, metadata=None)
    result = tifffile.imread(enlarge(tmp_path / "in.tif"))
    assert result.shape == (96, 128, 4)
    np.testing.assert_array_equal(result[..., 3] > 127, np.tile(np.arange(128) >= 32, (96, 1)))


@pytest.fixture
def planes():
    return (noise(6, 12, 16) * 60000).astype(np.uint16)


def enlarged(planes):
    return np.array([upscale(plane, QUICK) for plane in planes])


@pytest.mark.parametrize("options", [{}, {"truncate": True}, {"byteorder": ">"}], ids=str)
def test_an_imagej_stack_keeps_its_axes_and_calibration(tmp_path, enlarge, planes, options):
    stated = {
        "axes": "ZCYX",
        "unit": "um",
        "spacing": 2.0,
        "Labels": list("abcdeé"),
        "Ranges": (0, 9.5, 1, 70.0),
        "ROI": b"Iout",
    }
    tifffile.imwrite(
        tmp_path / "in.tif", planes.reshape(3, 2, 12, 16), imagej=True, resolution=(2, 2), metadata=stated, **options
    )
    with tifffile.TiffFile(enlarge(tmp_path / "in.tif")) as result:
        assert (result.series[0].axes, result.pages.first.resolution) == ("ZCYX", (4, 4))
        assert {key: result.imagej_metadata.get(key) for key in stated} == stated | {"axes": None, "ROI": None}
        np.testing.assert_array_equal(result.asarray(), enlarged(planes).reshape(3, 2, 24, 32))


def test_an_ome_stack_keeps_its_axes_and_calibration(tmp_path, enlarge, planes):
    stated = {
        "axes": "CZYX",
        "PhysicalSizeX": 0.5,
        "PhysicalSizeY": 0.5,
        "PhysicalSizeZ": 2.0,
        "Channel": {"Name": ["µ", "b"]},
    }
    tifffile.imwrite(
        tmp_path / "in.tif", planes.reshape(2, 3, 12, 16), ome=True, photometric="minisblack", metadata=stated
    )
    with tifffile.TiffFile(enlarge(tmp_path / "in.tif")) as result:
        pixels = tifffile.xml2dict(result.ome_metadata)["OME"]["Image"]["Pixels"]
        assert (result.series[0].kind, result.series[0].axes, pixels["Channel"][0]["Name"]) == ("ome", "CZYX", "µ")
        assert [pixels[f"PhysicalSize{axis}"] for axis in "XYZ"] == [0.25, 0.25, 2]
        np.testing.assert_array_equal(result.asarray(), enlarged(planes).reshape(2, 3, 24, 32))


@pytest.mark.parametrize("truncate", [False, True])
def test_an_array_that_tifffile_saved_keeps_its_shape(tmp_path, enlarge, planes, truncate):
    tifffile.imwrite(tmp_path / "in.tif", planes.reshape(3, 2, 12, 16), photometric="minisblack", truncate=truncate)
    np.testing.assert_array_equal(tifffile.imread(enlarge(tmp_path / "in.tif")), enlarged(planes).reshape(3, 2, 24, 32))

import numpy as np
import pytest
import tifffile
from PIL import Image

from keras_symsr import InputError
from keras_symsr.imaging.resize import to_unit
from keras_symsr.scanner import SimulatedScanner, drawn_page
from keras_symsr.scanner.alignment import align
from keras_symsr.scanner.pairs import find_pairs
from keras_symsr.scanner.paper_method import stages
from keras_symsr.scanner.scans import read_scans

STILL = SimulatedScanner(skew=0, noise=1)


def test_a_fractional_offset_a_different_crop_and_the_exposure_are_found(page):
    low = to_unit(STILL.scan(page, 400, 100, aligned=True))
    high = to_unit(STILL.scan(page[201:-90, 107:], 400, 200, aligned=True)) / 1.03 + 0.01
    found = align(low, high)
    assert found.matrix @ [170, 200, 1] == pytest.approx([170 - 107 / 4, 200 - 201 / 4, 1], abs=0.03)
    assert (found.gain, found.offset) == pytest.approx((1.03, -0.0103), abs=0.005)


def test_skew_is_found(page):
    turned = np.asarray(Image.fromarray(page).rotate(1.7, Image.Resampling.BICUBIC, fillcolor=235))
    low, high = (to_unit(STILL.scan(image, 400, dpi, aligned=True)) for image, dpi in ((page, 100), (turned, 200)))
    assert align(low, high).skew_degrees == pytest.approx(-1.7, abs=0.02)


def test_two_pages_in_any_format_under_any_names_are_sorted_out(scans):
    other, folder = drawn_page(400, seed=5, inches=(4, 3.5)), scans[0].parent
    Image.fromarray(STILL.scan(other, 400, 200)).convert("RGB").save(folder / "a.JPG", dpi=(200, 200), quality=95)
    tifffile.imwrite(folder / "z.tif", STILL.scan(other, 400, 100) * np.uint16(257), resolution=(100, 100))
    pairs = find_pairs(read_scans(folder))
    expected = [scans[:2], scans[1:], [folder / "z.tif", folder / "a.JPG"]]
    assert [[pair.low.name, pair.high.name] for pair in pairs] == [list(map(str, names)) for names in expected]
    assert [len(stage) for stage in stages(pairs, "descending")] == [2, 1]


def test_the_papers_order_is_25_100_50(tmp_path):
    SimulatedScanner().write_scans(drawn_page(200, inches=(5, 4)), 200, tmp_path)
    assert [stage[0].low.dpi for stage in stages(find_pairs(read_scans(tmp_path)), "paper")] == [25, 100, 50]


@pytest.mark.parametrize(
    ("make", "tags", "cause"),
    [
        (lambda page: drawn_page(400, seed=5, inches=(4, 3.5)), {"dpi": (100, 100)}, "different page"),
        (lambda page: np.full_like(page, 240), {"dpi": (100, 100)}, "blank"),
        (lambda page: page, {}, "no dpi tag"),
        (lambda page: page, {"dpi": (100, 50)}, "differs between the axes"),
    ],
)
def test_a_wrong_scan_is_named_with_the_cause(page, scans, make, tags, cause):
    Image.fromarray(SimulatedScanner().scan(make(page), 400, 100)).save(scans[1], **tags)
    with pytest.raises(InputError, match=f"^{scans[1]}.*{cause}"):
        find_pairs(read_scans(scans))


def test_equal_dpi_is_named_and_a_flag_mends_it(scans):
    for path in scans:
        Image.open(path).save(path, dpi=(72, 72))
    with pytest.raises(InputError, match=f"{scans[0]} and .* equal dpi"):
        read_scans(scans)
    for sources, dpi in ((scans, [50, 100, 200]), (scans[0].parent, [200, 50, 100])):
        assert [scan.name for scan in read_scans(sources, dpi)] == list(map(str, scans))

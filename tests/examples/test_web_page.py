# ruff: noqa: RUF001
import io
import shutil
import threading

import numpy as np
import pytest
from PIL import Image, ImageOps
from playwright.sync_api import expect, sync_playwright

import keras_symsr
from export.web import serve
from keras_symsr.imaging.strength import Damage, table_step
from tests.helpers import levels_apart, sample

pytestmark = pytest.mark.skipif(
    not (shutil.which("chromium") and (serve.PAGE / "node_modules").is_dir()),
    reason="needs chromium, and `npm install` in export/web",
)
FAST = "symsr_photo_fast_x2"
expect.set_options(timeout=120_000)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    for path in serve.PAGE.iterdir():
        if path.name != "models":
            (folder / path.name).symlink_to(path)
    serve.export_models(folder, [FAST, "symsr_text_x3"])
    with serve.server(folder, 0) as server, sync_playwright() as playwright:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield playwright.chromium.launch(executable_path=shutil.which("chromium")), server.server_port
        server.shutdown()


@pytest.fixture
def page(site):
    browser, port = site
    with browser.new_context() as context:
        page = context.new_page()
        page.goto(f"http://127.0.0.1:{port}/")
        page.get_by_label("Model").select_option("Photo, fast")
        yield page


def encoded(pixels, **options):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG", **options)
    return file.getvalue()


def choose(page, content, name="in.png"):
    page.set_input_files("[type=file]", {"name": name, "mimeType": "image/png", "buffer": content})


def saved(page):
    with page.expect_download(timeout=120_000) as download:
        page.get_by_role("button", name="Save as PNG").click(timeout=120_000)
    return download.value.suggested_filename, np.asarray(Image.open(download.value.path()).convert("RGBA"))


def test_a_turned_picture_is_saved_upright_and_equals_upscale_across_tiles(page):
    exif = Image.Exif()
    exif[0x0112] = 6
    content = encoded(sample()[:100, 10:251], exif=exif)
    page.get_by_label("Cleaning strength").fill("12")
    choose(page, content, "turned.png")
    name, result = saved(page)
    upright = np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(content))))
    assert (name, result.shape) == ("turned_x2.png", (482, 200, 4))
    assert result[..., 3].min() == 255
    assert levels_apart(result[..., :3], keras_symsr.upscale(upright, FAST, denoise=12)) <= 2
    assert levels_apart(result[..., :3], keras_symsr.upscale(upright, FAST, denoise=0)) > 2


def test_transparency_is_kept_and_hidden_colour_does_not_show(page):
    y, x = np.mgrid[:90, :240]
    picture = np.dstack([sample()[:90, :240], np.uint8(np.clip(40 - np.hypot(y - 45, (x - 150) / 2), 0, 1) * 255)])
    picture[picture[..., 3] == 0, :3] = 0, 255, 0
    choose(page, encoded(picture))
    result, expected = saved(page)[1], keras_symsr.upscale(picture, FAST, denoise=0)
    assert (result[0, 0, 3], result[90, 300, 3]) == (0, 255)
    assert levels_apart(result[..., 3], expected[..., 3]) <= 2
    # A canvas stores colour times opacity.
    assert levels_apart(*(np.rint(each[..., :3] * (each[..., 3:] / 255)) for each in (result, expected))) <= 2


def test_a_grey_page_stays_grey_with_the_text_model(page):
    grey = sample()[:60, 80:150, 1]
    page.get_by_label("Model").select_option("Scanned page")
    page.get_by_label("Size").select_option("3×")
    expect(page.get_by_text("can draw a wrong one")).to_be_visible()
    choose(page, encoded(grey))
    result = saved(page)[1]
    assert np.ptp(result[..., :3], axis=2).max() == 0
    assert levels_apart(result[..., 0], keras_symsr.upscale(grey, "symsr_text_x3", denoise=0)) <= 2


def test_the_strength_starts_at_that_of_the_jpeg(page, tmp_path):
    Image.fromarray(sample()[:20, :30]).save(tmp_path / "in.jpg", quality=50, comment="before the tables")
    page.set_input_files("[type=file]", tmp_path / "in.jpg")
    step = table_step(Image.open(tmp_path / "in.jpg").quantization[0])
    expect(page.get_by_label("Cleaning strength")).to_have_value(str(round(Damage(0, step).strength)))


def test_a_long_run_can_be_cancelled_or_replaced(page):
    large = encoded(np.tile(sample(), (12, 16, 1)), compress_level=1)
    choose(page, large, "large.png")
    expect(page.get_by_role("status")).to_contain_text("% done")
    page.get_by_role("button", name="Cancel").click()
    expect(page.get_by_role("status")).to_have_text("large.png: cancelled.")
    expect(page.get_by_role("button", name="Save as PNG")).to_be_hidden()
    for _ in range(600):
        page.wait_for_timeout(50 * len(page.workers))
    assert not page.workers
    page.get_by_role("button", name="Try again").click()
    expect(page.get_by_role("status")).to_contain_text("% done")
    choose(page, encoded(sample()[:20, :30]), "small.png")
    assert saved(page)[1].shape == (40, 60, 4)
    expect(page.get_by_role("status")).to_contain_text("small.png: 30×20 to 60×40")


@pytest.mark.parametrize("pattern", ["**/*.wasm", "**/ort.wasm.min.mjs", "**/*.onnx", "**/index.json"])
def test_a_failed_download_is_explained_and_can_be_tried_again(page, pattern):
    page.context.route(pattern, lambda route: route.abort())
    choose(page, encoded(sample()[:20, :30]))
    expect(page.get_by_role("alert")).to_contain_text("could not be downloaded")
    page.context.unroute(pattern)
    page.get_by_role("button", name="Try again").click()
    assert saved(page)[1].shape == (40, 60, 4)
    expect(page.get_by_role("alert")).to_be_hidden()


def test_what_cannot_be_enlarged_is_named_as_text(page):
    choose(page, b"words", "<b>notes.txt")
    expect(page.get_by_role("alert")).to_contain_text("<b>notes.txt: This browser cannot open it")
    choose(page, encoded(np.zeros((2, 9000), np.uint8)))
    expect(page.get_by_role("alert")).to_contain_text("the limit is 16,384 pixels")

import base64
import functools
import http.server
import io
import shutil
import subprocess
import sys
import threading

import pytest
from PIL import Image

import keras_symsr
from tests.helpers import QUICK, ROOT, levels_apart, sample

WEB = ROOT / "export" / "web"
DROP = """async ([name, base64]) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([Uint8Array.from(atob(base64), (c) => c.charCodeAt(0))], name));
  document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
}"""


@pytest.fixture
def picture(tmp_path):
    Image.fromarray(sample()[:150, 20:241]).save(tmp_path / "in.png")
    return tmp_path / "in.png"


@pytest.mark.parametrize(
    ("script", "ending"), [("run_savedmodel", ""), ("run_tflite", ".tflite"), ("run_onnx", ".onnx")]
)
def test_python_examples_work_without_the_package(tmp_path, picture, script, ending):
    model = keras_symsr.export(QUICK, tmp_path / f"model{ending}").path
    blocked = (
        "import runpy, sys; sys.modules['keras_symsr'] = None; runpy.run_path(sys.argv.pop(1), run_name='__main__')"
    )
    subprocess.run(
        [sys.executable, "-c", blocked, ROOT / "export" / f"{script}.py", model, picture, tmp_path / "out.png"],
        check=True,
    )
    assert levels_apart(Image.open(tmp_path / "out.png"), keras_symsr.upscale(Image.open(picture), QUICK)) <= 1


@pytest.mark.skipif(
    not (shutil.which("chromium") and (WEB / "node_modules").is_dir()),
    reason="needs chromium, and `npm install` in export/web",
)
def test_the_web_page_enlarges_a_dropped_picture(tmp_path, picture):
    from playwright.sync_api import sync_playwright

    for name in ("index.html", "upscale.js", "node_modules"):
        (tmp_path / name).symlink_to(WEB / name)
    keras_symsr.export(QUICK, tmp_path / "model.onnx", dtype="uint8")
    server = http.server.ThreadingHTTPServer(
        ("127.0.0.1", 0), functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    )
    threading.Thread(target=server.serve_forever, daemon=True).start()
    with server, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(f"http://127.0.0.1:{server.server_port}/")
        page.evaluate(DROP, ["<b>notes.txt", base64.b64encode(b"text").decode()])
        page.get_by_text("<b>notes.txt").wait_for()
        page.evaluate(DROP, ["in.png", base64.b64encode(picture.read_bytes()).decode()])
        page.get_by_text("442×300").wait_for()  # noqa: RUF001
        drawn = page.evaluate("document.querySelector('#after').toDataURL()")
        page.screenshot(path=tmp_path / "page.png")
        server.shutdown()
    result = Image.open(io.BytesIO(base64.b64decode(drawn.split(",")[1]))).convert("RGB")
    assert levels_apart(result, keras_symsr.upscale(Image.open(picture), QUICK)) <= 1

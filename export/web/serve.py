"""Exports the page's models, and serves the page on this computer. Its folder is then a static site."""

import argparse
import contextlib
import functools
import json
import shutil
import subprocess
import sys
from collections.abc import Iterable
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import keras_symsr
from keras_symsr.presets.records import model_file, presets
from keras_symsr.runtime.reading import read_network

PAGE = Path(__file__).resolve().parent
FAMILIES = "symsr_photo", "symsr_photo_fast", "symsr_text"


class _Handler(SimpleHTTPRequestHandler):
    # Browsers refuse modules of any other type, and some systems name another.
    extensions_map = dict.fromkeys((".js", ".mjs"), "text/javascript") | {".wasm": "application/wasm"}

    def log_message(self, *_: object) -> None:
        pass


def export_models(page: Path, names: Iterable[str]) -> None:
    """Each under a name that changes with its weights, so that neither this nor a browser keeps a stale one."""
    listing = []
    for preset in (presets()[name] for name in names):
        file = f"models/{preset.name}-{preset.sha256[:8]}.onnx"
        if not (page / file).exists():
            print(keras_symsr.export(preset.name, page / file, dtype="uint8", denoise="input"), flush=True)
        halo = read_network(model_file(preset.name).read_bytes()).contract.halo
        listing.append({"family": preset.family, "scale": preset.scale, "halo": halo, "file": file})
    (page / "models" / "index.json").write_text(json.dumps(listing))


def server(page: Path, port: int) -> ThreadingHTTPServer:
    return ThreadingHTTPServer(("127.0.0.1", port), functools.partial(_Handler, directory=str(page)))


def main(port: int) -> None:
    if not (PAGE / "node_modules" / "onnxruntime-web").is_dir():
        npm = shutil.which("npm")
        if not npm or subprocess.run([npm, "install", "--silent"], cwd=PAGE).returncode:
            sys.exit(f"the page needs onnxruntime-web: with Node.js installed, run `npm install` in {PAGE}")
    try:
        listening = server(PAGE, port)
    except (OSError, OverflowError) as error:
        sys.exit(f"cannot serve on port {port} ({error}): choose another with --port")
    with listening, contextlib.suppress(KeyboardInterrupt):
        export_models(PAGE, [name for name, preset in presets().items() if preset.family in FAMILIES])
        print(f"Open http://127.0.0.1:{listening.server_port}/ in a browser. Ctrl-C stops the server.", flush=True)
        listening.serve_forever()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=8000)
    main(parser.parse_args().port)

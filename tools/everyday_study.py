"""The gain over bicubic on ordinary kinds of input, given as files and with no options.

python -m tools.everyday_study PHOTOS [--write]
"""

import argparse
import io
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

import keras_symsr
from keras_symsr.data.degradations import reduced
from keras_symsr.images.folders import image_files
from keras_symsr.imaging.metrics import psnr
from keras_symsr.imaging.resize import from_unit
from keras_symsr.runtime.engine import bicubic_engine
from tools.doc_tables import publish, table

PRESETS = *(f"symsr_photo_x{scale}" for scale in (1, 2, 3, 4)), "symsr_photo_fast_x2", "symsr_base_x2"


class Kind(NamedTuple):
    reduction: str = "bicubic"
    noise: float = 0
    quality: int | None = None


KINDS = {
    "Clean": Kind(),
    "Reduced by area": Kind("box"),
    **{f"JPEG {quality}": Kind(quality=quality) for quality in (90, 75, 50)},
    **{f"Noise of {sigma}": Kind(noise=sigma) for sigma in (5, 10)},
    "Noise of 5, JPEG 75": Kind(noise=5, quality=75),
}


def _gain(high: np.ndarray, kind: Kind, preset: str) -> float:
    scale, source, result = int(preset[-1]), io.BytesIO(), io.BytesIO()
    high = high[: len(high) // scale * scale, : high.shape[1] // scale * scale]
    low = reduced(high, scale, kind.reduction)
    image = Image.fromarray(from_unit(low + np.random.default_rng(0).normal(0, kind.noise / 255, low.shape), np.uint8))
    image.save(source, "JPEG" if kind.quality else "PNG", quality=kind.quality)
    keras_symsr.upscale_file(io.BytesIO(source.getvalue()), result, preset, format="png")
    plain = bicubic_engine(scale).enlarge(np.asarray(Image.open(source)))
    return psnr(np.asarray(Image.open(result)), high) - psnr(plain, high)


def _cell(highs: list[np.ndarray], kind: Kind, preset: str) -> str:
    if preset.endswith("x1") and not (kind.noise or kind.quality):
        return ""
    gains = [_gain(high, kind, preset) for high in highs]
    return f"{np.mean(gains):.2f} ({min(gains):.2f})"


def main(photos: Path, write: bool) -> None:
    highs = [np.asarray(Image.open(path).convert("RGB")) for path in image_files(photos)]
    rows = [[label, *(_cell(highs, kind, preset) for preset in PRESETS)] for label, kind in KINDS.items()]
    headings = "Mean dB (worst picture)", *(f"`{preset.removeprefix('symsr_')}`" for preset in PRESETS)
    publish("docs/quality.md", "everyday", table(headings, rows), write)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--write", action="store_true", help="update docs/quality.md")
    main(**vars(parser.parse_args()))

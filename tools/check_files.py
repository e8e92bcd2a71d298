"""Upscales every file in a manifest of awkward images, and checks each result against the manifest.

python -m tools.check_files FOLDER   (FOLDER holds the files and manifest.tsv)

Results are inspected with Pillow and tifffile, not with the product's reader, wherever they can be.
"""

import argparse
import csv
import tempfile
import warnings
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image, ImageOps, ImageSequence

import keras_symsr
from keras_symsr.images.convert import flattened, grey_or_rgb
from keras_symsr.images.read import read_picture
from keras_symsr.imaging.crops import contact_sheet
from keras_symsr.imaging.metrics import psnr
from keras_symsr.imaging.resize import bicubic, to_unit

SCALE = 2
# Scaling a page of 1-bit dots or a 7x7 pattern up and down again blurs it this much.
LEAST_PSNR = 15


def _looks(path: Path) -> list[np.ndarray]:
    """Each page upright on white, in 0..1: through Pillow, or the product's reader where Pillow would cut depth."""
    pages = read_picture(path).pages
    if pages[0].open().dtype != np.uint8 or pages[0].colour == "lab" or path.name.startswith("minisblack-2c"):
        return [to_unit(flattened(grey_or_rgb(page)).open().array()) for page in pages]
    with Image.open(path) as image:
        frames = [
            ImageOps.exif_transpose(frame.copy() if image.format == "GIF" else frame).convert("RGBA")
            for frame in ImageSequence.Iterator(image)
        ]
    papers = [Image.alpha_composite(Image.new("RGBA", frame.size, "white"), frame) for frame in frames]
    return [to_unit(np.asarray(paper.convert("L" if pages[0].colour == "grey" else "RGB"))) for paper in papers]


def _facts(path: Path) -> dict[str, object]:
    if path.suffix in (".tif", ".tiff"):
        with tifffile.TiffFile(path) as file:
            page = file.pages.first
            dpi = page.resolution if page.resolutionunit == tifffile.RESUNIT.INCH else None
            return {
                "bits": page.bitspersample,
                "channels": page.samplesperpixel,
                "alpha": bool(page.extrasamples),
                "frames": len(file.pages),
                "dpi": dpi,
                "icc": page.iccprofile,
            }
    head = path.read_bytes()[:64]
    with Image.open(path) as image:
        deep = head[24] == 16 if image.format == "PNG" else image.format == "PPM" and b"65535" in head
        grey_alpha = image.format == "PNG" and head[25] == 4
        stated = image.format not in ("JPEG", "MPO") or image.info.get("jfif_unit")
        return {
            "bits": 16 if deep else 8,
            "channels": 2 if grey_alpha else 3 if image.mode == "P" else len(image.getbands()),
            "alpha": image.has_transparency_data,
            "dpi": image.info.get("dpi") if stated else None,
            "icc": image.info.get("icc_profile"),
            "frames": getattr(image, "n_frames", 1),
        }


def _faults(row: dict[str, str], source: Path, result: Path) -> tuple[list[str], float, np.ndarray]:
    depth = int(row["bit_depth"])
    expected = {
        "bits": 8 if depth <= 8 else 16 if depth <= 16 else depth,
        "channels": int(row["channels"]),
        "alpha": row["alpha"] == "yes",
        "frames": int(row["frames"]),
        "icc": _facts(source)["icc"] if row["icc"] == "yes" else None,
    }
    facts = _facts(result)
    faults = [f"{key} is {facts[key]!r:.20}" for key in expected if facts[key] != expected[key]]
    dpi = None if row["dpi"] == "-" else [SCALE * float(value) for value in row["dpi"].split("x")]
    if (dpi is None) != (facts["dpi"] is None) or (dpi and not np.allclose(np.asarray(facts["dpi"]), dpi, atol=0.1)):
        faults.append(f"dpi is {facts['dpi']}")
    before, after = _looks(source), _looks(result)
    if after[0].shape[:2] != (SCALE * int(row["height"]), SCALE * int(row["width"])):
        faults.append(f"shape is {after[0].shape}")
    likeness = min(
        psnr(bicubic(new, *old.shape[:2]), old, max(1, np.ptp(old))) for old, new in zip(before, after, strict=False)
    )
    return faults + ["it looks different"] * (likeness < LEAST_PSNR), likeness, after[0]


def main(folder: Path, model: str | None, sheet: Path | None) -> int:
    warnings.simplefilter("ignore")
    wrong, thumbnails = 0, {}
    with (folder / "manifest.tsv").open() as manifest, tempfile.TemporaryDirectory() as scratch:
        for row in csv.DictReader(manifest, delimiter="\t"):
            source = folder / row["name"]
            try:
                result = Path(scratch, source.name)
                keras_symsr.upscale_file(source, result, model, SCALE)
                faults, likeness, look = _faults(row, source, result)
                thumbnails[row["name"][:18]] = bicubic(look, 130, 130)
            except keras_symsr.InputError as error:
                faults, likeness = [f"refused: {error}"], float("nan")
            wrong += bool(faults)
            print(f"{row['name']:36}{likeness:6.1f} dB  {'; '.join(faults) or 'ok'}", flush=True)
    if sheet:
        contact_sheet(thumbnails, zoom=1, columns=11).save(sheet)
    print(f"{wrong} wrong or refused")
    return int(wrong > 0)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model")
    parser.add_argument("--sheet", type=Path, help="also draw every result into this picture")
    raise SystemExit(main(**vars(parser.parse_args())))

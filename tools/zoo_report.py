"""Scores every preset, and writes zoo/results.csv, the model cards and the table of docs/quality.md.

python -m tools.zoo_report DATA   (DATA holds Set5/, Set14/ and BSD100/)

Scores are kept from the last run for the presets whose files have not changed.
"""

import argparse
import csv
import tomllib
from pathlib import Path

import keras_symsr
from keras_symsr.presets.records import Preset, presets
from tools.doc_tables import ROOT, SCALES, families, publish, table

SETS = "Set5", "Set14", "BSD100"
RESULTS, CARDS = ROOT / "zoo" / "results.csv", ROOT / "zoo" / "cards"
RECIPES = ROOT / "zoo" / "recipes"
SCORED_NAMES = [f"{family}_x{scale}" for family in families() for scale in SCALES]

_PHOTOGRAPHS = (
    "photographs from [CID22](https://cloudinary.com/labs/cid22) (Cloudinary, "
    "[CC BY-SA 4.0](https://creativecommons.org/licenses/by-sa/4.0/)) and [CLIC 2025](https://www.compression.cc/) "
    "([Unsplash licence](https://unsplash.com/license))"
)
_DEGRADED = "in the fonts of [fonts.txt](../fonts.txt), all in colour and degraded as the recipe says"
_PHOTO_DATA = f"250 {_PHOTOGRAPHS}, rescaled copies of them, and drawn scenes, screenshots and pages {_DEGRADED}"
_PHOTO_INPUT = (
    "clean, noisy or JPEG photographs, screenshots and drawings. It invents no texture, and does not undo blur"
)
# What each family learnt from, and what it suits.
_ABOUT = {
    "symsr_photo": (_PHOTO_DATA, f"Any ordinary picture: {_PHOTO_INPUT}"),
    "symsr_photo_fast": (_PHOTO_DATA, f"Video and large batches: {_PHOTO_INPUT}"),
    "symsr_text": (
        f"250 {_PHOTOGRAPHS}, and **simulated** scans of drawn pages {_DEGRADED}",
        "Scanned pages: grey, colour or 1-bit, with photographs on them. **Where the scan has lost a letter or a "
        "digit, it can draw a crisp wrong one.** Keep the original of anything that matters",
    ),
    "scanner_mlp": (
        f"**Simulated** scans at 25 to 200 dpi (`SimulatedScanner()`), of a page of drawings and six {_PHOTOGRAPHS}",
        "Scans in 0..1 from that simulated scanner. It shows the paper's method; calibrate for a real scanner",
    ),
}
_ABOUT_THE_OTHERS = (
    f"The luma of 250 {_PHOTOGRAPHS}, rescaled copies of them, and drawn scenes, all reduced by bicubic",
    "Clean, sharp pictures that were reduced by bicubic, in any range of values. It sharpens noise and JPEG blocks "
    "along with the picture, leaves colour to bicubic, and does not undo blur",
)


def _results(data: Path) -> dict[str, dict[str, str]]:
    known = {row["model"]: row for row in csv.DictReader(RESULTS.read_text().splitlines())} if RESULTS.exists() else {}
    hashes = {f"bicubic_x{scale}": "" for scale in SCALES} | {
        name: presets()[name].sha256[:12] for name in SCORED_NAMES
    }
    stale = [name for name in SCORED_NAMES if known.get(name, {}).get("sha256") != hashes[name]]
    rows = {name: known.get(name, {}) | {"model": name, "sha256": sha256} for name, sha256 in hashes.items()}
    for test_set in SETS if stale else ():
        for model, scale, _, psnr, ssim in keras_symsr.evaluate(stale, data / test_set, progress=True).means:
            name = model if model in rows else f"{model}_x{scale}"
            rows[name] |= {f"{test_set}_psnr": f"{psnr:.5f}", f"{test_set}_ssim": f"{ssim:.4f}"}
    with RESULTS.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows["bicubic_x2"]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows.values())
    return rows


def _card(preset: Preset, results: dict[str, dict[str, str]]) -> str:
    is_scanner = preset.family == "scanner_mlp"
    data, suits = _ABOUT.get(preset.family, _ABOUT_THE_OTHERS)
    if not is_scanner:
        recipe = tomllib.loads((RECIPES / f"{preset.name}.toml").read_text())
        implied = {"colour": True, "denoises": True} if "degrade" in recipe else {}
        arguments = ", ".join(f"{key}={value!r}" for key, value in (recipe["shape"] | implied).items())
        shape = f"`{recipe['architecture']}({preset.scale}, {arguments})`"
        links = [f"recipes/{file.name}" for file in sorted(RECIPES.glob(f"{preset.name}*.toml"))]
        if len(links) > 1:
            shape += ", and a second without a strength for clean pictures. Only one runs on a picture"
    else:
        shape, links = "`scanner_mlp()`: 25-10-10-4, tansig, tansig, logsig", ["scanner_mlp.py"]
    facts = {
        "Shape": shape,
        "Free parameters": f"{preset.parameters:,}",
        "MACs per input pixel": f"{preset.macs:,}",
        "Commutes with flips and rotations": "yes" if preset.symmetric else "no",
        "Training, from random weights": ", then ".join(
            f"{steps:,} steps as `{name}`" for name, steps in preset.lineage
        ),
        "Recipe of the last run": ", ".join(f"[{link}](../{link})" for link in links),
        "Data": data,
        "Suits": suits,
        "Licence of the weights": "[MIT](../../LICENSE), as the code; the photographs keep their own",
    }
    parts = [f"# {preset.name}", table(("", ""), facts.items())]
    if preset.name in SCORED_NAMES:
        rows = [
            (name, *(f"{float(results[name][f'{s}_psnr']):.2f} / {results[name][f'{s}_ssim']}" for s in SETS))
            for name in (preset.name, f"bicubic_x{preset.scale}")
        ]
        parts.append(table(("PSNR / SSIM on clean reductions", *SETS), rows))
    method = "scanner_results.md" if is_scanner else "quality.md"
    return "\n\n".join(
        [*parts, f"Generated by `python -m tools.zoo_report`. Scoring: [docs/{method}](../../docs/{method}).\n"]
    )


def main(data: Path) -> None:
    results = _results(data)
    CARDS.mkdir(exist_ok=True)
    for preset in presets().values():
        (CARDS / f"{preset.name}.md").write_text(_card(preset, results))

    def row(family: str) -> list[str]:
        preset = presets().get(f"{family}_x3")
        facts = (
            [f"[`{family}`](../zoo/cards/{preset.name}.md)", "yes" * preset.symmetric, f"{preset.macs:,}"]
            if preset
            else [family, "yes", ""]
        )
        scores = ([float(results[f"{family}_x{scale}"][f"{name}_psnr"]) for name in SETS] for scale in SCALES)
        return facts + [" / ".join(f"{psnr:.2f}" for psnr in each) for each in scores]

    headings = "Family", "Symmetric", "MACs per pixel at x3", *(f"x{scale}" for scale in SCALES)
    publish("docs/quality.md", "zoo", table(headings, map(row, ("bicubic", *families()))))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    main(**vars(parser.parse_args()))

"""Makes a trained model a preset, if it beats the shipped one on the validation images.

python -m zoo.publish zoo/recipes/NAME.toml runs/NAME.keras --validation DIR
"""

import argparse
import fcntl
import hashlib
import json
import tomllib
from pathlib import Path
from typing import Any

import numpy as np

import keras_symsr
from keras_symsr.atomic import atomic_path
from keras_symsr.models.folding import Probe
from keras_symsr.models.size import free_parameters
from keras_symsr.presets.records import FILES, INDEX
from keras_symsr.presets.storage import save
from zoo.catalogue import NAMES, RECORDED, recipe_hash


def validation_psnr(model_file: Path, recipe: dict[str, Any], folder: Path) -> float:
    """On the input that the recipe is for, and in the planes that its network sees."""
    scores = keras_symsr.evaluate(model_file, folder, degrade=recipe.get("degrade"), rgb=recipe.get("colour", False))
    # At scale 1, a picture that nothing was done to has no error to measure.
    pairs = zip(scores.rows[::2], scores.rows[1::2], strict=True)
    return round(float(np.mean([row.psnr for bicubic, row in pairs if np.isfinite(bicubic.psnr)])), 3)


def install(name: str, model_file: Path, **facts: Any) -> None:
    """Copies the file into the package, and records its hash and its output on a fixed image."""
    # Under its own name, since two layers of one Keras model cannot share theirs.
    model, target = keras_symsr.load(model_file).rebuilt(name=name), FILES / f"{name}.keras"
    save(model, target)
    image = np.random.default_rng(0).random((1, 4, 5, 3), np.float32)
    # Twice over, since a batch of one can take a very slow path in oneDNN.
    outputs = {"output": model}
    if model.contract.denoises:
        outputs["cleaned"] = model.rebuilt(denoise=20)
    recorded = {key: np.asarray(each(np.tile(image, (2, 1, 1, 1))))[:1] for key, each in outputs.items()}
    np.savez(RECORDED / f"{name}.npz", allow_pickle=False, image=image, **recorded)
    record = {
        "scale": model.scale,
        "symmetric": model.origin.get("architecture") in ("symsr", "fsrcnn_sef", "srcnn_sym"),
        "parameters": free_parameters(model),
        "macs": Probe(model).network().macs,
        **facts,
        "sha256": hashlib.sha256(target.read_bytes()).hexdigest(),
    }
    with Path(__file__).open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        index = json.loads(INDEX.read_bytes()) | {name: record}
        lines = [f" {json.dumps(name)}: {json.dumps(index[name])}" for name in NAMES if name in index]
        with atomic_path(INDEX) as draft:
            draft.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def publish(recipe_file: Path, model_file: Path, validation: Path) -> None:
    name, recipe = recipe_file.stem, tomllib.loads(recipe_file.read_text())
    index = json.loads(INDEX.read_bytes())
    score = validation_psnr(model_file, recipe, validation)
    if name in index and score <= (shipped := validation_psnr(FILES / f"{name}.keras", recipe, validation)):
        print(f"{name}: {score} dB does not beat the shipped {shipped}")
        return
    lineage = index[recipe["start_from"]]["lineage"] if "start_from" in recipe else []
    lineage = [*lineage, [name, recipe["steps"]]]
    install(name, model_file, validation_psnr=score, lineage=lineage, recipe_sha256=recipe_hash(recipe_file))
    print(f"{name}: published at {score} dB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipe_file", type=Path)
    parser.add_argument("model_file", type=Path)
    parser.add_argument("--validation", type=Path, required=True)
    publish(**vars(parser.parse_args()))

"""Makes a trained model a preset, if it beats the shipped one on the validation images.

python -m zoo.publish NAME MODEL.keras [CLEAN_SPECIALIST.keras] --validation DIR
"""

import argparse
import fcntl
import hashlib
import json
import tempfile
import tomllib
from pathlib import Path
from typing import Any

import numpy as np

import keras_symsr
from keras_symsr.atomic import atomic_path
from keras_symsr.models.folding import Probe
from keras_symsr.models.size import free_parameters
from keras_symsr.models.specialists import joined, specialist
from keras_symsr.models.upscaler import Upscaler
from keras_symsr.presets.records import FILES, INDEX
from keras_symsr.presets.storage import save
from keras_symsr.runtime.reading import read_network
from zoo.catalogue import NAMES, RECORDED, recipe_files, recipe_hash


def validation_psnr(model_file: Path, recipes: list[dict[str, Any]], folder: Path) -> float:
    """On the input that the recipes are for, and in the planes that their networks see."""
    psnrs = []
    for recipe in recipes:
        scores = keras_symsr.evaluate(
            model_file, folder, degrade=recipe.get("degrade"), rgb=recipe.get("colour", False)
        )
        # At scale 1, a picture that nothing was done to has no error to measure.
        pairs = zip(scores.rows[::2], scores.rows[1::2], strict=True)
        psnrs += [row.psnr for bicubic, row in pairs if np.isfinite(bicubic.psnr)]
    return round(float(np.mean(psnrs)), 3)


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


def is_shipped(name: str, model: Upscaler) -> bool:
    """Whether the preset already holds these weights, as it does when only its other specialist has trained on."""
    if name not in json.loads(INDEX.read_bytes()):
        return False
    shipped = specialist(keras_symsr.load(name), model.contract.denoises)
    old, new = (np.concatenate(each.get_weights(), axis=None) for each in (shipped, model))
    return np.array_equal(old, new)


def _judge(name: str, model_file: Path, are_new: list[bool], validation: Path) -> None:
    files, index = recipe_files(name), json.loads(INDEX.read_bytes())
    recipes = [tomllib.loads(file.read_text()) for file in files]
    score = validation_psnr(model_file, recipes, validation)
    # A recipe that shrinks the network gives up quality for speed on purpose.
    is_comparable = name in index and read_network(model_file.read_bytes()).macs >= index[name]["macs"]
    if is_comparable and score <= (shipped := validation_psnr(FILES / f"{name}.keras", recipes, validation)):
        print(f"{name}: {score} dB does not beat the shipped {shipped}")
        return
    lineage = index[recipes[0]["start_from"]]["lineage"] if "start_from" in recipes[0] else []
    lineage += [[file.stem, recipe["steps"]] for file, recipe, new in zip(files, recipes, are_new, strict=True) if new]
    install(name, model_file, validation_psnr=score, lineage=lineage, recipe_sha256=recipe_hash(*files))
    print(f"{name}: published at {score} dB")


def publish(name: str, model_files: list[Path], validation: Path) -> None:
    model, *clean = map(keras_symsr.load, model_files)
    with tempfile.TemporaryDirectory() as scratch:
        whole = Path(scratch, f"{name}.keras")
        save(joined(clean[0], model) if clean else model, whole)
        _judge(name, whole, [not is_shipped(name, each) for each in (model, *clean)], validation)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name")
    parser.add_argument("model_files", type=Path, nargs="+", help="one for each of the preset's recipes")
    parser.add_argument("--validation", type=Path, required=True)
    publish(**vars(parser.parse_args()))

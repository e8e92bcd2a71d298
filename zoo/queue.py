"""Trains and publishes every preset whose recipe has changed. Start one for each core; rerun to resume.

taskset -c 0 python -m zoo.queue --data TRAIN --validation VAL --fonts FONTS [NAME ...]
"""

import argparse
import fcntl
import graphlib
import json
import subprocess
import sys
import time
import tomllib
from pathlib import Path

from keras_symsr.presets.records import INDEX
from zoo.catalogue import ROOT, TRAINED_NAMES, recipe_files, recipe_hash

RUNS = ROOT / "runs"


def _output(name: str, *recipes: Path) -> Path:
    return RUNS / f"{name}-{recipe_hash(*recipes)[:8]}.keras"


def _verdict(name: str) -> Path:
    return _output(name, *recipe_files(name)).with_suffix(".judged")


def _settled(name: str) -> bool:
    shipped = json.loads(INDEX.read_bytes()).get(name, {}).get("recipe_sha256")
    return shipped == recipe_hash(*recipe_files(name)) or _verdict(name).exists()


def _awaited(name: str) -> list[str]:
    """The presets that this one starts from, while they have a run to come."""
    parents = {tomllib.loads(recipe.read_text()).get("start_from", name) for recipe in recipe_files(name)}
    return [parent for parent in parents if parent != name and not _settled(parent)]


def _trained(recipe: Path, data: Path, validation: Path, fonts: Path | None) -> Path:
    output = _output(recipe.stem, recipe)
    if not output.exists():
        flags = ["--data", str(data), "--validation", str(validation), "-o", str(output)]
        if {"screens", "pages"} & tomllib.loads(recipe.read_text()).keys():
            if not fonts:
                sys.exit(f"{recipe.stem} needs --fonts: see zoo/fonts.txt")
            flags += ["--fonts", str(fonts)]
        subprocess.run([sys.executable, "-m", "keras_symsr", "train", str(recipe), *flags], check=True)
    return output


def _try_to_run(name: str, data: Path, validation: Path, fonts: Path | None = None) -> bool:
    """False if the run has to wait for its parent, or another queue has it."""
    if _awaited(name):
        return False
    with _verdict(name).with_suffix(".lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        outputs = [_trained(recipe, data, validation, fonts) for recipe in recipe_files(name)]
        subprocess.run([sys.executable, "-m", "zoo.publish", name, *outputs, "--validation", validation], check=True)
        _verdict(name).touch()
    return True


def run_queue(names: list[str], data: Path, validation: Path, fonts: Path | None = None) -> None:
    RUNS.mkdir(exist_ok=True)
    while waiting := [name for name in names or TRAINED_NAMES if not _settled(name)]:
        # Raises for recipes that start from each other, which would wait for ever.
        graphlib.TopologicalSorter({name: _awaited(name) for name in TRAINED_NAMES}).prepare()
        if not any(_try_to_run(name, data, validation, fonts) for name in waiting):
            time.sleep(10)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="the presets to train, most wanted first (default: all)")
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--validation", type=Path, required=True)
    parser.add_argument("--fonts", type=Path, help="for the presets that learn from drawn text: see zoo/fonts.txt")
    run_queue(**vars(parser.parse_args()))

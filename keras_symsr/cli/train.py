"""Train a model on a folder of images. The same command resumes a broken run."""

import argparse
import json
import os
from pathlib import Path
from typing import Any

from keras_symsr.training.recipe import SETTINGS, Recipe

NAME = "train"


def use_fast_training_kernels() -> None:
    """oneDNN trains 1.6 times faster on AMD processors, where TensorFlow leaves it off.

    Only commands do this. In a user's own process it could slow their other models on batches of one.
    """
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")


def _key_and_value(text: str) -> tuple[str, Any]:
    key, _, value = text.partition("=")
    try:
        return key, value if key == "fields" else json.loads(value)
    except json.JSONDecodeError:
        return key, value


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("recipe", nargs="?", type=Path, help="a TOML file of the settings below; flags override it")
    for name, setting in SETTINGS.items():
        kind, text = setting.metadata["kind"], setting.metadata["help"]
        flags = ["-o"] * (name == "output") + [f"--{name.replace('_', '-')}"]
        if kind is dict:
            parser.add_argument(*flags, type=_key_and_value, nargs="+", action="extend", metavar="KEY=VALUE", help=text)
        elif kind is bool:
            parser.add_argument(*flags, action=argparse.BooleanOptionalAction, help=f"{text} (default: on)")
        else:
            parser.add_argument(
                *flags, type=kind, help=text if setting.default is None else f"{text} (default: {setting.default})"
            )
    parser.add_argument(
        "--overwrite", action="store_true", help="replace an earlier model, and a checkpoint of other settings"
    )


def run(arguments: argparse.Namespace) -> None:
    settings = {name: getattr(arguments, name) for name in SETTINGS}
    recipe = Recipe.create(arguments.recipe, **settings | {"shape": arguments.shape and dict(arguments.shape)})
    recipe.places()
    use_fast_training_kernels()
    from keras_symsr.training.trainer import train

    train(recipe, overwrite=arguments.overwrite)
    print(f"wrote {recipe.output}")

"""Train a model on a folder of images. The same command resumes a broken run."""

import argparse
import dataclasses
import json
import os
from pathlib import Path
from typing import Any, get_type_hints

NAME = "train"


def use_fast_training_kernels() -> None:
    """oneDNN trains 1.6 times faster on AMD processors, where TensorFlow leaves it off.

    Only commands do this. In a user's own process it could slow their other models on batches of one.
    """
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")


def key_and_value(text: str) -> tuple[str, Any]:
    """`depth=6`, `gated=false`, `fields=8+8`, or a list: `jpeg_quality=40,90`."""

    def parsed(word: str) -> Any:
        try:
            return json.loads(word)
        except json.JSONDecodeError:
            return [parsed(part) for part in word.split(",")] if "," in word else word

    key, _, value = text.partition("=")
    return key.replace("-", "_"), value if key == "fields" else parsed(value)


def add_table(parser: argparse.ArgumentParser, flag: str, help: str) -> None:
    parser.add_argument(flag, type=key_and_value, nargs="+", action="extend", metavar="KEY=VALUE", help=help)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    from msgspec import inspect

    from keras_symsr.training.recipe import Recipe

    parser.add_argument("recipe", nargs="?", type=Path, help="a TOML file of the settings below; flags override it")
    types = get_type_hints(Recipe)
    for setting in dataclasses.fields(Recipe):
        flag, text = f"--{setting.name.replace('_', '-')}", setting.metadata["help"]
        described = inspect.type_info(types[setting.name])
        match getattr(described, "types", [described])[0]:
            case inspect.DictType():
                add_table(parser, flag, text)
            case inspect.BoolType():
                default = " (default: on)" if setting.default else ""
                parser.add_argument(flag, action=argparse.BooleanOptionalAction, help=text + default)
            case kind:
                parser.add_argument(
                    *(["-o", flag] if setting.name == "output" else [flag]),
                    type={inspect.IntType: int, inspect.FloatType: float}.get(type(kind), str),
                    choices=getattr(kind, "values", None),
                    help=text if setting.default is None else f"{text} (default: {setting.default})",
                )
    parser.add_argument(
        "--overwrite", action="store_true", help="replace an earlier model, and a checkpoint of other settings"
    )


def run(arguments: argparse.Namespace) -> None:
    from keras_symsr.training.recipe import TABLES, Recipe

    settings = {setting.name: getattr(arguments, setting.name) for setting in dataclasses.fields(Recipe)}
    recipe = Recipe.create(arguments.recipe, **settings | {table: dict(settings[table] or ()) for table in TABLES})
    recipe.places()
    use_fast_training_kernels()
    from keras_symsr.training.trainer import train

    train(recipe, overwrite=arguments.overwrite)
    print(f"wrote {recipe.output}")

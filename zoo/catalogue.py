"""Which presets the zoo has, and where their files are."""

import hashlib
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
RECIPES = ROOT / "zoo" / "recipes"
RECORDED = ROOT / "tests" / "presets" / "recorded"

FAMILIES = (
    *("symsr_photo", "symsr_photo_fast", "symsr_text"),
    *("symsr_tiny", "symsr_small", "symsr_medium", "symsr_base", "symsr_large"),
    *("fsrcnn_s", "fsrcnn_s_sef", "fsrcnn", "fsrcnn_sef", "srcnn", "srcnn_sym"),
)
# Those that `train` makes, each from the recipe of its name.
TRAINED_NAMES = [path.stem for family in FAMILIES for path in sorted(RECIPES.glob(f"{family}_x?.toml"))]
NAMES = [*TRAINED_NAMES, "scanner_mlp_x2"]


def recipe_hash(recipe_file: Path) -> str:
    return hashlib.sha256(recipe_file.read_text().encode()).hexdigest()

"""Which presets the zoo has, and where their files are."""

import hashlib
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
RECIPES = ROOT / "zoo" / "recipes"
RECORDED = ROOT / "tests" / "presets" / "recorded"

FAMILIES = (
    *("symsr_tiny", "symsr_small", "symsr_medium", "symsr_base"),
    *("fsrcnn_s", "fsrcnn_s_sef", "fsrcnn", "fsrcnn_sef", "srcnn", "srcnn_sym"),
)
SCALES = 2, 3, 4
PHOTO_NAMES = [f"{family}_x{scale}" for family in FAMILIES for scale in SCALES]
NAMES = [*PHOTO_NAMES, "scanner_mlp_x2"]


def recipe_hash(recipe_file: Path) -> str:
    return hashlib.sha256(recipe_file.read_text().encode()).hexdigest()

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


def recipe_files(name: str) -> list[Path]:
    """A preset's recipe and then, if it is two specialists, that of the one for clean pictures."""
    clean = RECIPES / f"{name}_clean.toml"
    return [RECIPES / f"{name}.toml", *([clean] if clean.exists() else [])]


def recipe_hash(*files: Path) -> str:
    return hashlib.sha256("".join(file.read_text() for file in files).encode()).hexdigest()

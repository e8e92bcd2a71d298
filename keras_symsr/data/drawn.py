"""Drawn scenes: sharp content that photographs lack, free of anyone's copyright."""

import string
from collections.abc import Callable

import numpy as np
from PIL import Image, ImageDraw, ImageFont

_OVERSAMPLING = 3
type Painter = Callable[[ImageDraw.ImageDraw, int, np.random.Generator], None]


def _leaves(draw: ImageDraw.ImageDraw, side: int, rng: np.random.Generator) -> None:
    """The dead-leaves model: occluding shapes whose sizes follow a power law, as in natural scenes."""
    for radius in np.minimum(14 / np.sqrt(rng.random(side * side // 700) + 1e-9), side / 5):
        x, y = rng.uniform(0, side, 2)
        grey = int(rng.integers(256))
        if rng.random() < 0.5:
            draw.ellipse((x - radius, y - radius, x + radius, y + radius), grey)
        else:
            draw.regular_polygon((x, y, 1.4 * radius), int(rng.integers(3, 6)), rng.uniform(0, 360), grey)


def _grids(draw: ImageDraw.ImageDraw, side: int, rng: np.random.Generator) -> None:
    """Converging rows of lines, like the windows and railings of a street."""
    for _ in range(side // 40):
        corners = rng.uniform(0, side, 2) + side / 7 * (
            np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) + rng.normal(0, 0.25, (4, 2))
        )
        draw.polygon(corners.ravel().tolist(), int(rng.integers(256)))
        for a, b, c, d in (corners, np.roll(corners, 1, axis=0))[: rng.integers(1, 3)]:
            pitch = rng.uniform(16, 70)
            grey, width = int(rng.integers(256)), int(rng.uniform(0.12, 0.5) * pitch) + 1
            for t in np.arange(0, 1, pitch / np.linalg.norm(b - a)):
                draw.line([*(a + t * (b - a)), *(d + t * (c - d))], grey, width)


def _stripes(size: int, rng: np.random.Generator) -> np.ndarray:
    """A square of stripes 2.2 to 9 pixels apart in the finished scene, which bend and crowd as if over folds."""
    y, x = np.indices((size, size)) / _OVERSAMPLING
    angle = rng.uniform(0, np.pi) if rng.random() < 0.8 else rng.choice([0, np.pi / 2])
    folds = Image.fromarray(rng.standard_normal((4, 4), np.float32)).resize((size, size), Image.Resampling.BICUBIC)
    across = x * np.cos(angle) + y * np.sin(angle) + np.asarray(folds) * rng.uniform(0, size / _OVERSAMPLING / 20)
    return across / np.exp(rng.uniform(np.log(2.2), np.log(9))) % 1 < rng.uniform(0.3, 0.7)


def _cloth(draw: ImageDraw.ImageDraw, side: int, rng: np.random.Generator) -> None:
    """Stripes and checks so fine that reducing them can leave moiré, which must not be sharpened as if it were real."""
    for _ in range(side // 25):
        size = int(rng.uniform(0.1, 0.35) * side)
        x, y = rng.integers(-size // 2, side - size // 2, 2).tolist()
        outline = Image.new("1", (size, size))
        ImageDraw.Draw(outline).regular_polygon((size / 2,) * 3, int(rng.integers(4, 9)), rng.uniform(0, 360), 1)
        threads = np.asarray(outline) & np.all([_stripes(size, rng) for _ in range(rng.choice([1, 1, 2]))], axis=0)
        draw.bitmap((x, y), outline, int(rng.integers(256)))
        draw.bitmap((x, y), Image.fromarray(threads), int(rng.integers(256)))


def _text(draw: ImageDraw.ImageDraw, side: int, rng: np.random.Generator) -> None:
    paper, ink = int(rng.integers(190, 256)), int(rng.integers(70))
    draw.rectangle((0, 0, side, side), paper)
    letters, y = list(string.ascii_lowercase * 3 + string.ascii_uppercase + string.digits + " " * 20), 0
    while y < side:
        size = int(rng.integers(40, 130))
        line = "".join(rng.choice(letters, 3 * side // size))
        draw.text((0, y), line, ink, ImageFont.load_default(size), stroke_width=int(rng.integers(3)) * size // 80)
        y += int(1.25 * size)


PAINTERS: dict[str, Painter] = {"leaves": _leaves, "grids": _grids, "text": _text, "cloth": _cloth}


def scene(kind: str, side: int, rng: np.random.Generator, colour: bool = False) -> np.ndarray:
    """A square 8-bit picture of one of the `PAINTERS`: [side, side], or in colour [side, side, 3]."""
    canvas = Image.new("L", (side * _OVERSAMPLING,) * 2, int(rng.integers(256)))
    PAINTERS[kind](ImageDraw.Draw(canvas), canvas.width, rng)
    if colour:
        # Each grey becomes a colour near it.
        palette = np.arange(256)[:, None] + rng.normal(0, rng.uniform(5, 70), (256, 3))
        canvas.putpalette(palette.clip(0, 255).astype(np.uint8).tobytes())
        canvas = canvas.convert("RGB")
    return np.asarray(canvas.resize((side, side), Image.Resampling.BICUBIC))


def random_scene(side: int, rng: np.random.Generator, colour: bool = False) -> np.ndarray:
    return scene(str(rng.choice(list(PAINTERS), p=[0.2, 0.35, 0.15, 0.3])), side, rng, colour)

"""Drawn screenshots and printed pages, in colour and in any fonts."""

import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from keras_symsr.errors import InputError

type Colour = tuple[int, int, int]

_ACCENTED = "àáâäçèéêëíîñóôöùúüßÉÜ"


@cache
def _words() -> list[str]:
    """English prose that every Python has: its own reference manual."""
    return re.findall(r"(?<!\S)[\"(]?[A-Za-z][a-z']{0,13}[\"),.;:?]?(?!\S)", " ".join(topics.values()))


def _has_letters(path: Path) -> bool:
    try:
        font = ImageFont.truetype(path, 20, layout_engine=ImageFont.Layout.BASIC)
        return len({bytes(font.getmask(letter)) for letter in "aeR5\ufffe"}) == 5
    except OSError:
        return False


def font_families(folder: Path) -> list[list[Path]]:
    """The fonts under a folder that have Latin letters, by subfolder, so that no large family swamps the rest."""
    families: dict[Path, list[Path]] = {}
    for path in sorted(folder.rglob("*")):
        if path.suffix.lower() in (".ttf", ".otf") and _has_letters(path):
            families.setdefault(path.parent, []).append(path)
    if not families:
        raise InputError(f"{folder} holds no .ttf or .otf font with Latin letters")
    return list(families.values())


class Scribe:
    """Draws documents for a model of some `scale`: their letters are of ordinary sizes once reduced by it.

    Args:
        families: From `font_families`. Without any, Pillow's own font is used.
        photographs: Pictures to print on the pages.
    """

    def __init__(
        self,
        rng: np.random.Generator,
        scale: int,
        families: Sequence[Sequence[Path]] = (),
        photographs: Sequence[np.ndarray] = (),
    ) -> None:
        self._rng, self._scale, self._families, self._photographs = rng, scale, families, photographs

    def _between(self, least: float, most: float) -> float:
        return float(np.exp(self._rng.uniform(np.log(least), np.log(most))))

    def _font(self, size: float) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
        if not self._families:
            return ImageFont.load_default(size)
        family = self._families[int(self._rng.integers(len(self._families)))]
        # Most text is set in a family's plain face, which has the shortest name.
        plain = [path for path in family if not re.search("bold|ital|obli|thin|light|black|hair", path.name, re.I)]
        faces = plain if plain and self._rng.random() < 0.65 else family
        return ImageFont.truetype(
            faces[int(self._rng.integers(len(faces)))], size, layout_engine=ImageFont.Layout.BASIC
        )

    def _line(self, letters: float) -> str:
        rng, words = self._rng, []
        start = rng.integers(len(_words()) - 500)
        for word in _words()[start : start + min(500, int(letters / 5) + 1)]:
            chance = rng.random()
            if chance < 0.05:
                word = str(rng.choice(["{:.0f}", "{:.2f}", "${:.0f}", "{:.0f}%", "({:.0f})"])).format(
                    self._between(1, 9999)
                )
            elif chance < 0.13:
                word = word.capitalize() if chance < 0.11 else word.upper()
            elif chance < 0.2:
                # Other languages, and names: the model must not learn to spell.
                word = "".join(rng.choice(list("abcdefghijklmnopqrstuvwxyz" * 3 + _ACCENTED), len(word)))
            words.append(word)
        return " ".join(words)

    def _colour(self) -> Colour:
        chance = self._rng.random()
        if chance < 0.4:
            levels = np.full(3, 255 * self._rng.beta(0.5, 0.4))
        else:
            # Often saturated.
            shape = 0.4 if chance < 0.75 else 1
            levels = 255 * self._rng.beta(shape, shape, 3)
        red, green, blue = np.rint(levels).astype(int).tolist()
        return red, green, blue

    def _write(self, image: Image.Image, box: Sequence[int], size: float, ink: Colour, spacing: float) -> None:
        left, top, right, bottom = box
        mask, font = Image.new("L", (right - left, bottom - top)), self._font(size)
        draw, y = ImageDraw.Draw(mask), self._rng.uniform(-0.3, 0.4) * size
        while y < mask.height - size / 2:
            filled = 1 if self._rng.random() < 0.8 else self._rng.random()
            draw.text((self._rng.uniform(0, size), y), self._line(2.4 * filled * mask.width / size), 255, font)
            y += spacing * size
        image.paste(ink, (left, top), mask)

    def _paste_photograph(self, image: Image.Image, box: Sequence[int]) -> None:
        left, top, right, bottom = box
        pixels = self._photographs[int(self._rng.integers(len(self._photographs)))]
        photo = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
        zoom = max(1, (right - left) / photo.width, (bottom - top) / photo.height)
        width, height = (right - left) / zoom, (bottom - top) / zoom
        x, y = self._rng.random(2) * np.maximum(0, [photo.width - width, photo.height - height])
        crop = x, y, min(x + width, photo.width), min(y + height, photo.height)
        image.paste(photo.resize((right - left, bottom - top), Image.Resampling.BICUBIC, crop), (left, top))

    def _panels(self, box: Sequence[int], least: int, grid: int) -> list[Sequence[int]]:
        """The box, cut up at random on a grid into panels with sides of at least `least`."""
        axis = int(self._rng.random() < 0.7)
        start, stop = box[axis] + least, box[axis + 2] - least
        if stop <= start:
            return [box]
        first, second = list(box), list(box)
        first[axis + 2] = second[axis] = int(self._rng.integers(start, stop)) // grid * grid
        return [*self._panels(first, least, grid), *self._panels(second, least, grid)]

    def _shapes(self, image: Image.Image, box: Sequence[int], count: int, grid: int, ink: Colour | None) -> None:
        """Rules, frames, buttons and the lines of charts."""
        rng, draw = self._rng, ImageDraw.Draw(image)
        for _ in range(count):
            (left, right), (top, bottom) = (
                np.sort(rng.integers(box[axis], box[axis + 2], 2)) // grid * grid for axis in (0, 1)
            )
            width, colour = max(1, round(self._between(0.5, 2.5) * self._scale / grid)) * grid, ink or self._colour()
            kind = rng.integers(5)
            if kind < 2:
                end = (box[2], top + width - 1) if kind else (left + width - 1, box[3])
                draw.rectangle((left, top, *end), colour)
            elif kind == 2:
                draw.rectangle((left, top, right + grid - 1, bottom + grid - 1), outline=colour, width=width)
            elif right > left and bottom > top:
                # Drawn large and reduced, since Pillow does not smooth curves.
                mask = Image.new("L", (3 * int(right - left), 3 * int(bottom - top)))
                if kind == 3:
                    radius, fill = 3 * self._between(2, 30) * self._scale, 255 if rng.random() < 0.3 else None
                    ImageDraw.Draw(mask).rounded_rectangle(
                        (0, 0, mask.width - 1, mask.height - 1), radius, fill, 255, 3 * width
                    )
                else:
                    ImageDraw.Draw(mask).line((rng.random((5, 2)) * mask.size).ravel().tolist(), 255, 3 * width)
                image.paste(colour, (int(left), int(top)), mask.reduce(3))

    def screen(self, side: int) -> np.ndarray:
        """Panels of flat colour with text and lines. On most, the edges fall between the reduced pixels."""
        rng, image = self._rng, Image.new("RGB", (side, side))
        grid = self._scale if rng.random() < 0.6 else 1
        for box in self._panels((0, 0, side, side), 18 * self._scale + grid, grid):
            image.paste(self._colour(), tuple(box))  # type: ignore[arg-type]
            if self._photographs and rng.random() < 0.05:
                self._paste_photograph(image, box)
            if rng.random() < 0.85:
                self._write(image, box, self._between(6.5, 26) * self._scale, self._colour(), rng.uniform(1.2, 2.2))
            self._shapes(image, box, int(rng.integers(3)), grid, None)
        return np.asarray(image)

    def _type_size(self) -> float:
        """Half is body text of 7 to 12 points that is being brought to 300 dpi."""
        if self._rng.random() < 0.5:
            return self._between(7, 12) * 300 / 72
        return self._scale * (self._between(7.5, 17) if self._rng.random() < 0.5 else self._between(14, 56))

    def page(self, side: int) -> np.ndarray:
        """Print on paper, a little askew, with headings, rules, tints and photographs."""
        rng, margin = self._rng, side // 40 + 2
        white = 255 if rng.random() < 0.35 else rng.uniform(190, 255)
        tint = np.array([0, 1, 3]) * rng.exponential(4) * (white < 255 and rng.random() < 0.6)
        paper: Colour = tuple(np.maximum(white - tint, 100).astype(int).tolist())
        image = Image.new("RGB", (side + 2 * margin,) * 2, paper)
        for box in self._panels((0, 0, *image.size), side // 4, 1):
            chance, ink = rng.random(), (int(rng.uniform(0, 1) ** 2 * 90),) * 3
            if chance < 0.08 and self._photographs:
                self._paste_photograph(image, box)
                continue
            if chance < 0.18:
                image.paste(self._colour(), tuple(box))  # type: ignore[arg-type]
            ink = self._colour() if chance < 0.25 else ink
            self._write(image, box, self._type_size(), ink, rng.uniform(1.05, 1.45))
            self._shapes(image, box, int(rng.integers(1, 4)) if rng.random() < 0.2 else 0, 1, ink)
        if rng.random() < 0.6:
            image = image.rotate(rng.uniform(-2, 2), Image.Resampling.BICUBIC)
        return np.asarray(image)[margin:-margin, margin:-margin]

"""What the examples share: a picture through an exported model, in tiles that meet without seams."""

import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from PIL import Image, ImageOps

# For a model of any size. Small tiles bound the memory, and stay in the cache.
TILE = 256


def in_tiles(
    run: Callable[[np.ndarray], np.ndarray], image: np.ndarray, scale: int, halo: int, size: Sequence[int]
) -> np.ndarray:
    """Every tile has the `size`, and `halo` pixels on each side that are only there to be seen."""
    height, width = image.shape[:2]
    down, across = size[0] - 2 * halo, size[1] - 2 * halo
    if min(down, across) < 1:
        sys.exit(f"this model takes {size[1]}x{size[0]} only; one for tiles needs sides over {2 * halo}")
    # Mirrored as the model mirrors its own input, and then on to whole tiles.
    padded = np.pad(image, [(halo, halo + -height % down), (halo, halo + -width % across), (0, 0)], "symmetric")
    rows = []
    for y in range(0, height, down):
        tiles = [run(padded[y : y + size[0], x : x + size[1]]) for x in range(0, width, across)]
        rows.append(
            np.hstack([tile[halo * scale :, halo * scale :][: down * scale, : across * scale] for tile in tiles])
        )
    return np.vstack(rows)[: height * scale, : width * scale]


def upscale_file(model: Callable[..., Any], shape: Sequence[Any], metadata: Mapping[str, Any]) -> None:
    """From the command line's IN to its OUT. `shape` is the model's input's, with no number for a free side."""
    source, target, *strength = sys.argv[2:]
    is_bytes, is_nchw = metadata["value_range"] == "0..255", metadata["layout"] == "NCHW"
    more = {"denoise": np.array(strength or ["0"], np.float32)} if metadata.get("denoise") == "input" else {}

    def run(tile: np.ndarray) -> np.ndarray:
        batch = np.moveaxis(tile, 2, 0 if is_nchw else 2)[None].copy()
        result = np.asarray(model(image=batch if is_bytes else batch / np.float32(255), **more))[0]
        result = np.moveaxis(result, 0 if is_nchw else 2, 2)
        return result if is_bytes else np.rint(result.clip(0, 1) * 255).astype(np.uint8)

    mode = "L" if int(metadata["channels"]) == 1 else "RGB"
    image = np.atleast_3d(np.asarray(ImageOps.exif_transpose(Image.open(source)).convert(mode)))
    size = tuple(shape[2:] if is_nchw else shape[1:3])
    is_free, halo = not isinstance(size[0], int) or size[0] < 1, metadata.get("halo")
    if size == image.shape[:2] or (is_free and (halo is None or max(image.shape) <= TILE)):
        result = run(image)
    elif halo is None:
        sys.exit(f"this model takes {size[1]}x{size[0]} only, and does not say how far tiles must overlap")
    else:
        result = in_tiles(run, image, int(metadata["scale"]), int(halo), (TILE, TILE) if is_free else size)
    Image.fromarray(result[..., 0] if mode == "L" else result).save(target)

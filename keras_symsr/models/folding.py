"""From a Keras model to what it promises, and to its network as arrays. Both are checked by running it on a probe."""

import tempfile
from dataclasses import replace
from pathlib import Path

import keras
import numpy as np

from keras_symsr.errors import InputError, first_line
from keras_symsr.layers.dihedral_ensemble import DihedralEnsemble
from keras_symsr.models.upscaler import Upscaler
from keras_symsr.runtime.engine import KernelEngine
from keras_symsr.runtime.network import Contract, Network, NotFoldableError
from keras_symsr.runtime.reading import read_network


def _alike(result: np.ndarray, expected: np.ndarray) -> bool:
    return bool(np.abs(result - expected).max() <= 2e-4 * max(1, np.abs(expected).max()))


class Probe:
    """A model's result on a fixed picture of noise. A model that is no upscaler is refused here."""

    def __init__(self, model: keras.Model) -> None:
        if not isinstance(model, keras.Model):
            raise InputError(f"model must be a preset's name, a .keras file or a Keras model; received {model!r:.60}")
        self.model = self._core = model
        while isinstance(self._core, DihedralEnsemble):
            self._core = self._core.model
        stated = getattr(self._core, "inputs", None)
        shape = tuple(stated[0].shape) if stated else (None, None, None, 3)
        if len(shape) != 4 or shape[1:3] != (None, None) or shape[3] not in (1, 3):
            raise InputError(f"{model.name} must take NHWC images of any size with 1 or 3 channels; it takes {shape}")
        # Another's model may halve its input several times.
        height, width = (9, 14) if isinstance(self._core, Upscaler) else (32, 48)
        self.image = np.random.default_rng(0).random((height, width, shape[3]), np.float32)
        self.result = self._run(self.image)
        self.scale = self._core.scale if isinstance(self._core, Upscaler) else len(self.result) // height
        if not self.scale or self.result.shape != (height * self.scale, width * self.scale, shape[3]):
            raise InputError(
                f"{model.name} does not enlarge by a whole factor: {height}x{width} became {self.result.shape}"
            )
        if not np.isfinite(self.result).all():
            raise InputError(f"{model.name} gives NaN or infinite pixels")

    def _run(self, image: np.ndarray) -> np.ndarray:
        try:
            return keras.ops.convert_to_numpy(self.model(image[None], training=False))[0].astype(np.float32)
        except Exception as error:  # The model is the user's, and may raise anything.
            raise InputError(f"{self.model.name} does not run on an image ({first_line(error)})") from error

    def contract(self) -> Contract:
        core = self._core
        if not isinstance(core, Upscaler):
            return Contract(self.scale, None, self.image.shape[2], self.image.shape[2], False, range_free=False)
        range_free = all(
            _alike((self._run(a * self.image + b) - b) / a, self.result) for a, b in ((200, -30), (0.02, 1))
        )
        return replace(core.contract, range_free=range_free)

    def network(self) -> Network:
        """Raises `NotFoldableError` unless the arrays give what the model gives."""
        if not isinstance(self._core, Upscaler):
            raise NotFoldableError("not an Upscaler")
        # By way of its file, so that one reader serves files and models.
        with tempfile.TemporaryDirectory() as scratch:
            path = Path(scratch, "model.keras")
            try:
                self.model.save(path)
            except (NotImplementedError, TypeError, ValueError) as error:
                raise NotFoldableError(first_line(error)) from error
            network = read_network(path.read_bytes())
        if not _alike(KernelEngine(network).enlarge(self.image, denoise=network.contract.denoise or 0), self.result):
            raise NotFoldableError("its arrays give another result")
        return network

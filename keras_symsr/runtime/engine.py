"""What runs a model on rows of a picture, and the engine that does so with our kernels."""

from abc import ABC, abstractmethod
from dataclasses import replace
from functools import cache

import numpy as np

from keras_symsr.imaging.resize import BICUBIC_RADIUS, from_unit, to_unit
from keras_symsr.runtime.backend import Processor
from keras_symsr.runtime.network import Contract, Network
from keras_symsr.runtime.schedule import SAMPLE_TYPES, Kernel

_FLOAT = np.dtype(np.float32)
# Floats that only pass from one kernel to the next are made this many pixels at a time.
_BAND_PIXELS = 1 << 21


class Engine(ABC):
    def __init__(self, contract: Contract, identity: str) -> None:
        # The identity changes whenever a result could.
        self.contract, self.identity = contract, identity

    @abstractmethod
    def enlarge(self, window: np.ndarray, rows: range | None = None, denoise: float = 0) -> np.ndarray:
        """Some `rows` of an [H, W, 1 or 3] array, enlarged, in its own type.

        The window holds a halo of rows on each side of them, or ends where the picture does.

        Args:
            denoise: The noise level in 255ths of white, for a model that takes one.
        """


class KernelEngine(Engine):
    def __init__(self, network: Network, identity: str = "", processor: Processor | None = None) -> None:
        super().__init__(network.contract, identity)
        self._processor, self._on_bicubic = processor, network.on_bicubic
        if network.on_bicubic:
            # That is bicubic, and then a network that does not enlarge.
            contract = replace(network.contract, scale=1, halo=max(network.reach, BICUBIC_RADIUS))
            network = replace(network, contract=contract, on_bicubic=False)
        self._networks = {3: network, 1: network.for_grey()}
        self._kernels: dict[tuple[bool, int, np.dtype, np.dtype], Kernel] = {}

    def _run(self, window: np.ndarray, above: int, target: np.ndarray, denoise: float = 0) -> None:
        network, types = self._networks[window.shape[2]], (window.shape[2], window.dtype, target.dtype)
        key = bool(network.clean and not denoise), *types
        if key not in self._kernels:
            self._kernels[key] = Kernel(network.at(denoise), *types, self._processor)
        self._kernels[key].run(window, target, above, denoise / 255)

    def _run_on_bicubic(self, window: np.ndarray, above: int, target: np.ndarray, denoise: float) -> None:
        scale, height = self.contract.scale, len(target) // self.contract.scale
        context, step = (self.contract.halo or 0) - BICUBIC_RADIUS, max(64, _BAND_PIXELS // target.shape[1] // scale)
        for top in range(0, height, step):
            enlarged = np.empty(((min(step, height - top) + 2 * context) * scale, *target.shape[1:]), _FLOAT)
            bicubic_engine(scale, self._processor)._run(window, above + top - context, enlarged)
            self._run(enlarged, context * scale, target[top * scale : (top + step) * scale], denoise)

    def enlarge(self, window: np.ndarray, rows: range | None = None, denoise: float = 0) -> np.ndarray:
        if window.dtype not in SAMPLE_TYPES:
            return from_unit(self.enlarge(to_unit(window), rows, denoise), window.dtype)
        rows, scale = rows or range(len(window)), self.contract.scale
        target = np.empty((len(rows) * scale, window.shape[1] * scale, window.shape[2]), window.dtype)
        (self._run_on_bicubic if self._on_bicubic else self._run)(window, rows.start, target, denoise)
        return target


@cache
def bicubic_engine(scale: int, processor: Processor | None = None) -> KernelEngine:
    return KernelEngine(Network(Contract(scale)), "bicubic", processor)

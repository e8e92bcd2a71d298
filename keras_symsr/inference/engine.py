"""What tiling needs of a model, and the engines that run ours on LiteRT or with no network at all."""

import math
import threading
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from keras_symsr.errors import InputError, first_line
from keras_symsr.imaging.resize import BICUBIC_RADIUS, LUMA_WEIGHTS
from keras_symsr.inference.fast_bicubic import BLOCK, enlarge_planes
from keras_symsr.inference.workers import tile_pool
from keras_symsr.presets.compiled import CompiledNetwork

_TILE_SIZE = 136, 192


class Engine:
    """Bicubic enlargement, and the interface of the engines that do better."""

    # Tiles are at most this high and wide, before the halo. None: the image cannot be cut up.
    tile_size: tuple[int, int] | None = _TILE_SIZE
    # Whether any range of values will do, as alpha and ink planes need.
    range_free = True

    def __init__(self, scale: int, halo: int = BICUBIC_RADIUS, identity: str = "bicubic") -> None:
        self.scale, self.halo, self.identity = scale, halo, identity

    def run_tiles(self, job: Callable[[Any], None], corners: Iterable[Any]) -> None:
        list(tile_pool().map(job, corners))

    def enlarge(self, planes: np.ndarray, white: float) -> np.ndarray:
        """[C, H + 2 * halo, W + 2 * halo] float32, W a multiple of BLOCK, to [C, H * scale, W * scale]."""
        unused = self.halo - BICUBIC_RADIUS
        count, rows, columns = planes.shape
        enlarged = enlarge_planes(planes[:, unused : rows - unused, unused : columns - unused], self.scale)
        return enlarged.reshape(count, -1, enlarged.shape[3])


class LiteRTEngine(Engine):
    """One single-threaded interpreter for each thread: a tile's feature maps then stay in that core's cache."""

    def __init__(self, network: CompiledNetwork, identity: str) -> None:
        super().__init__(network.scale, network.halo, identity)
        self.network, self.range_free = network, network.residual
        height, width = _TILE_SIZE
        self.tile_size = height // network.enlargement, width // network.enlargement
        self._thread = threading.local()

    def _interpreter(self) -> Any:
        state = self._thread
        if not hasattr(state, "interpreter"):
            from ai_edge_litert.interpreter import Interpreter

            try:
                state.interpreter, state.shape = Interpreter(model_content=self.network.graph, num_threads=1), None
            except ValueError as error:
                raise InputError(f"the model file is damaged ({first_line(error)})") from error
            details = state.interpreter.get_input_details()[0]
            state.input, state.pack = details["index"], int(details["shape"][3])
            state.output = state.interpreter.get_output_details()[0]["index"]
        return state

    def _sized_interpreter(self, rows: int, groups: int) -> Any:
        state = self._interpreter()
        if state.shape != (rows, groups):
            state.interpreter.resize_tensor_input(state.input, (1, rows, groups, state.pack))
            state.interpreter.allocate_tensors()
            state.shape = rows, groups
        return state

    def _run(self, plane: np.ndarray) -> np.ndarray:
        """The network's output as [H, subpixels, W * subpixels]: a view that lasts until this thread's next call."""
        network = self.network
        if network.enlargement > 1:
            rows, columns = (network.enlargement * (side - 4) - network.trim for side in plane.shape)
            plane = np.pad(plane, [(0, 0), (0, (4 - plane.shape[1]) % BLOCK)])
            enlarged = enlarge_planes(plane[None], network.enlargement)
            plane = enlarged.reshape(-1, enlarged.shape[3])[network.trim : rows, network.trim : columns]
        rows, columns = plane.shape
        groups = math.ceil((columns - 2 * network.reach) / self._interpreter().pack) + network.spent_groups
        state = self._sized_interpreter(rows, groups)
        packed = state.interpreter.tensor(state.input)().reshape(rows, -1)
        packed[:, :columns], packed[:, columns:] = plane, plane[:, -1:]
        del packed  # LiteRT refuses to run while its buffers are in view.
        state.interpreter.invoke()
        subpixels = network.scale // network.enlargement
        output = state.interpreter.tensor(state.output)().reshape(subpixels, rows - 2 * network.reach, -1)
        return output.swapaxes(0, 1)[:, :, : (columns - 2 * network.reach) * subpixels]

    def enlarge(self, planes: np.ndarray, white: float) -> np.ndarray:
        luma = planes[0] if len(planes) == 1 else LUMA_WEIGHTS @ planes.swapaxes(0, 1)
        if self.network.residual:
            detail = self._run(luma)
        else:
            planes, detail = planes - luma, self._run(luma / np.float32(white)) * np.float32(white)
        enlarged = super().enlarge(planes, white)
        by_subrow = enlarged.reshape(len(planes), *detail.shape)
        by_subrow += detail
        return enlarged

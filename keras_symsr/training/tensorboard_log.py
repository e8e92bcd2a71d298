"""TensorBoard event files, written without TensorFlow so that every Keras backend can."""

import io
import time
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.event_file_writer import EventFileWriter


class TensorBoardLog:
    """One run. Events that an earlier process wrote from `first_step` on are superseded."""

    def __init__(self, folder: Path, first_step: int = 0) -> None:
        self._writer = EventFileWriter(str(folder))
        self._add(first_step, session_log=SessionLog(status=SessionLog.START))

    def _add(self, step: int, **content: Any) -> None:
        self._writer.add_event(Event(wall_time=time.time(), step=step, **content))

    def scalars(self, step: int, values: dict[str, float]) -> None:
        self._add(step, summary=Summary(value=[Summary.Value(tag=tag, simple_value=v) for tag, v in values.items()]))

    def image(self, step: int, tag: str, pixels: np.ndarray) -> None:
        encoded = io.BytesIO()
        Image.fromarray(pixels).save(encoded, "PNG")
        image = Summary.Image(height=pixels.shape[0], width=pixels.shape[1], encoded_image_string=encoded.getvalue())
        self._add(step, summary=Summary(value=[Summary.Value(tag=tag, image=image)]))

    def flush(self) -> None:
        self._writer.flush()

    def close(self) -> None:
        self._writer.close()

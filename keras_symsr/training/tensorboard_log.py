"""TensorBoard event files, written without TensorFlow so that every Keras backend can."""

import io
import time
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter


class TensorBoardLog:
    """One run. Events that an earlier process wrote from `first_step` on are superseded.

    Each is written at once, in this thread, so that a full disk is an error that the caller sees.
    """

    def __init__(self, folder: Path, first_step: int = 0) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._path = folder / f"events.out.tfevents.{time.time():.6f}"
        self._add(0, file_version="brain.Event:2")
        self._add(first_step, session_log=SessionLog(status=SessionLog.START))

    def _add(self, step: int, **content: Any) -> None:
        try:
            with self._path.open("ab") as file:
                RecordWriter(file).write(Event(wall_time=time.time(), step=step, **content).SerializeToString())
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(self._path)) from error

    def scalars(self, step: int, values: dict[str, float]) -> None:
        self._add(step, summary=Summary(value=[Summary.Value(tag=tag, simple_value=v) for tag, v in values.items()]))

    def image(self, step: int, tag: str, pixels: np.ndarray) -> None:
        encoded = io.BytesIO()
        Image.fromarray(pixels).save(encoded, "PNG")
        image = Summary.Image(height=pixels.shape[0], width=pixels.shape[1], encoded_image_string=encoded.getvalue())
        self._add(step, summary=Summary(value=[Summary.Value(tag=tag, image=image)]))

"""ONNX."""

import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import tf2onnx
from onnxruntime import quantization

from keras_symsr.exporters.deployment import Deployment
from keras_symsr.exporters.onnx_rewrites import fuse_prelus, halve_convolutions, repeat_luma_for_colours
from keras_symsr.exporters.options import INPUT_NAME, OUTPUT_NAME
from keras_symsr.models.folded_model import FOLDED_NAME

OPSET = 17


class _Batches(quantization.CalibrationDataReader):
    def __init__(self, batches: list[np.ndarray]) -> None:
        self._feeds = ({INPUT_NAME: batch} for batch in batches)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self._feeds, None)


def _int8(model: onnx.ModelProto, deployment: Deployment) -> onnx.ModelProto:
    nchw = deployment.options.layout == "nchw"
    with tempfile.TemporaryDirectory() as scratch:
        quantization.quantize_static(
            model,
            Path(scratch, "int8.onnx"),
            _Batches([batch.transpose(0, 3, 1, 2) if nchw else batch for batch in deployment.calibration]),
            op_types_to_quantize=["Conv"],
            nodes_to_exclude=[node.name for node in model.graph.node if not deployment.is_learnt(node.name)],
            per_channel=True,
            # Unsigned weights: with signed ones, x86 processors without VNNI saturate their sums.
            activation_type=quantization.QuantType.QUInt8,
            weight_type=quantization.QuantType.QUInt8,
        )
        return onnx.load(Path(scratch, "int8.onnx"))


def _name_sides(value: onnx.ValueInfoProto, names: list[str | int]) -> None:
    for side, name in zip(value.type.tensor_type.shape.dim, names, strict=True):
        if not side.HasField("dim_value"):
            setattr(side, "dim_param" if isinstance(name, str) else "dim_value", name)


def write(deployment: Deployment, path: Path) -> None:
    nchw = deployment.options.layout == "nchw"
    layout = {"inputs_as_nchw": [f"{INPUT_NAME}:0"], "outputs_as_nchw": ["Identity:0"]} if nchw else {}
    model, _ = tf2onnx.convert.from_function(deployment.named_function(), [deployment.spec], opset=OPSET, **layout)
    fuse_prelus(model.graph)
    if deployment.model.name == FOLDED_NAME and deployment.contract.channels == 3:
        repeat_luma_for_colours(model.graph)
    for value, prefix in ((model.graph.input[0], ""), (model.graph.output[0], f"{OUTPUT_NAME}_")):
        sides: list[str | int] = [f"{prefix}height", f"{prefix}width"]
        sides.insert(0 if nchw else 2, deployment.contract.channels)
        _name_sides(value, ["batch", *sides])
    if deployment.options.precision == "float16":
        halve_convolutions(model.graph, deployment.is_learnt)
    if deployment.options.precision == "int8":
        model = _int8(model, deployment)
    onnx.helper.set_model_props(
        model, {key: str(value) for key, value in deployment.metadata.items() if value is not None}
    )
    onnx.checker.check_model(model, full_check=True)
    path.write_bytes(model.SerializeToString())


def runner(path: Path) -> Callable[[np.ndarray], np.ndarray]:
    session = onnxruntime.InferenceSession(path.read_bytes(), providers=["CPUExecutionProvider"])
    return lambda batch: session.run([OUTPUT_NAME], {INPUT_NAME: batch})[0]

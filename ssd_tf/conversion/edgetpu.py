"""Finds the ops of a TFLite file that Coral's Edge TPU would not run, without needing its compiler.

The rules are the model requirements and the table of operations at coral.ai/docs/edgetpu/models-intro.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from ssd_tf.conversion.packaging import read_flatbuffer
from ssd_tf.lite.detector import DETECTION_OP

# The ops that Coral lists, by their newest version. Coral publishes no versions, so these are what
# tflite-runtime 2.7 loads: like compiler 16, it is from 2021 and stops at CONV_2D 5 and TRANSPOSE_CONV 3.
_OPS_BY_NEWEST_VERSION = {
    1: "EXPAND_DIMS PRELU RELU_N1_TO_1 RESHAPE",
    2: "L2_NORMALIZATION RSQRT SPACE_TO_DEPTH SQUARED_DIFFERENCE SQUEEZE SUM",
    3: "AVERAGE_POOL_2D CONCATENATION LOGISTIC MAX_POOL_2D MEAN PACK QUANTIZE REDUCE_MAX REDUCE_MIN RELU "
    "RELU6 SOFTMAX TANH TRANSPOSE_CONV UNIDIRECTIONAL_SEQUENCE_LSTM",
    4: "ADD MAXIMUM MINIMUM PAD RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR SPLIT",
    5: "CONV_2D MUL SLICE SUB TRANSPOSE",
    6: "DEPTHWISE_CONV_2D STRIDED_SLICE",
    9: "FULLY_CONNECTED",
}
NEWEST_VERSION = {op: version for version, ops in _OPS_BY_NEWEST_VERSION.items() for op in ops.split()}
MOST_SOFTMAX_VALUES = 16_000

# Any input of these may be computed. Every other op has one such input, and the rest are its parameters.
_COMBINING = ("ADD", "CONCATENATION", "MAXIMUM", "MINIMUM", "MUL", "PACK", "SQUARED_DIFFERENCE", "SUB")
_DATA_POSITION = {"SPLIT": 1, "TRANSPOSE_CONV": 2}
_OP_NAMES, _TYPE_NAMES = (
    {number: name for name, number in vars(enum).items() if name.isupper()}
    for enum in (schema.BuiltinOperator, schema.TensorType)
)


@dataclass(frozen=True)
class _Tensor:
    index: int
    type: str
    shape: list[int]  # -1 where it is dynamic
    zero_point: int
    constant: bytes  # empty if it is computed
    variable: bool

    @property
    def integers(self) -> np.ndarray:
        return np.frombuffer(self.constant, self.type)

    @property
    def one_dimensional(self) -> bool:
        return all(size == 1 for size in self.shape[:-1])


@dataclass(frozen=True)
class _Op:
    name: str
    version: int
    options: Any
    inputs: list[_Tensor]
    outputs: list[_Tensor]


def edgetpu_offenders(content: bytes) -> list[str]:
    """A line for each op before the final post-processing that would stay on the CPU, in the file's order.

    Ops are numbered from 0. The compiler also leaves on the CPU everything that follows such an op.
    """
    ops = _read_ops(read_flatbuffer(content))
    detection_inputs = {tensor.index for op in ops if op.name == DETECTION_OP for tensor in op.inputs}
    offenders = []
    for place, op in enumerate(ops):
        if op.name == DETECTION_OP or (op.name == "DEQUANTIZE" and op.outputs[0].index in detection_inputs):
            continue
        if reason := next(_objections(op), None):
            offenders.append(f"{op.name} (op {place}) {reason}")
    return offenders


def _read_ops(model: Any) -> list[_Op]:
    graph = model.subgraphs[0]

    def tensor(index: int) -> _Tensor:
        stored = graph.tensors[index]
        shape = stored.shape if stored.shapeSignature is None else stored.shapeSignature
        zero_points = stored.quantization and stored.quantization.zeroPoint
        data = model.buffers[stored.buffer].data
        return _Tensor(
            index,
            _TYPE_NAMES[stored.type].lower(),
            [] if shape is None else [int(size) for size in shape],
            int(zero_points[0]) if zero_points is not None and len(zero_points) else 0,
            b"" if data is None else bytes(data),
            stored.isVariable,
        )

    def op(stored: Any) -> _Op:
        code = model.operatorCodes[stored.opcodeIndex]
        builtin = _OP_NAMES[max(code.builtinCode, code.deprecatedBuiltinCode)]
        return _Op(
            code.customCode.decode() if code.customCode else builtin,
            code.version,
            stored.builtinOptions,
            [tensor(index) for index in stored.inputs if index >= 0],  # -1 is an optional input left out.
            [tensor(index) for index in stored.outputs],
        )

    return [op(stored) for stored in graph.operators]


def _objections(op: _Op) -> Iterator[str]:
    """Only the first is meant to be taken: each rule counts on those before it having held."""
    if op.name not in NEWEST_VERSION:
        yield "is not an op that the Edge TPU has"
    if op.version > NEWEST_VERSION[op.name]:
        yield f"is version {op.version}, and the compiler knows none past {NEWEST_VERSION[op.name]}"
    for tensor in (*op.inputs, *op.outputs):
        # Biases, shapes and axes are wider integers.
        if tensor.type not in ("int8", "uint8", *(("int32", "int64") if tensor.constant else ())):
            yield f"works on {tensor.type}, not on 8-bit integers"
        if -1 in tensor.shape:
            yield f"has a tensor of dynamic shape, {tensor.shape}"
        if not tensor.constant and math.prod(tensor.shape[:-3]) > 1:
            yield f"has a tensor of shape {tensor.shape}, but only the last three sizes may be over 1"
    if op.name not in _COMBINING:
        data = op.inputs[_DATA_POSITION.get(op.name, 0)]
        if not all(tensor is data or tensor.constant or tensor.variable for tensor in op.inputs):
            yield "has a parameter that is computed, not constant"
    yield from _own_limits(op)


def _own_limits(op: _Op) -> Iterator[str]:
    """The "known limitations" column of Coral's table."""
    options, first, output = op.options, op.inputs[0], op.outputs[0]
    match op.name:
        case "AVERAGE_POOL_2D" | "MAX_POOL_2D" | "CONCATENATION" if options.fusedActivationFunction:
            yield "has a fused activation"
        case "CONCATENATION":
            constants = [tensor for tensor in op.inputs if tensor.constant]
            if constants and (
                len(op.inputs) != 2 or (constants[0].integers != constants[0].zero_point).any()
            ):
                yield "joins a constant, which is allowed only as zeros beside one other input"
        case "CONV_2D" | "DEPTHWISE_CONV_2D" if options.dilationWFactor != options.dilationHFactor:
            yield "is dilated differently in x and y"
        case "FULLY_CONNECTED" if options.weightsFormat or not output.one_dimensional:
            yield "needs weights in the default format and a one-dimensional output"
        case "MEAN" | "SUM" | "REDUCE_MAX" | "REDUCE_MIN":
            axes = op.inputs[1].integers % len(first.shape)
            if 0 in axes:
                yield "reduces the batch dimension"
            if op.name == "MEAN" and len(first.shape) - 1 in axes and first.shape[-1] % 4:
                yield f"averages {first.shape[-1]} channels, which is not a multiple of 4"
        case "PACK" if options.axis % len(output.shape) == 0:
            yield "packs along the batch dimension"
        case "PAD" if op.inputs[1].integers[:2].any():
            yield "pads the batch dimension"
        case "PRELU" if not op.inputs[1].one_dimensional:
            yield "has slopes that vary by more than the channel"
        case "RESIZE_BILINEAR" | "RESIZE_NEAREST_NEIGHBOR":
            yield "is mapped only at some sizes, which Coral does not publish"
        case "SOFTMAX" if not first.one_dimensional or first.shape[-1] > MOST_SOFTMAX_VALUES:
            yield f"works on {first.shape}, not on one row of at most {MOST_SOFTMAX_VALUES:,} values"
        case "SPLIT" if first.integers[0] % len(output.shape) == 0:
            yield "splits the batch dimension"
        case "SQUEEZE" if first.shape[len(first.shape) - len(output.shape) :] != output.shape:
            yield "removes a dimension that is not a leading one"
        case "STRIDED_SLICE" if (
            (op.inputs[3].integers != 1).any() or options.ellipsisMask or options.newAxisMask
        ):
            yield "has a stride other than 1, an ellipsis or a new axis"

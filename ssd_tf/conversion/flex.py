"""The Flex export: int8, with combined NMS kept as a Select TF op.

No Python runtime has the Flex kernels, so neither calibration nor the self-check can run that op. The
file is joined from two conversions, and checked in two parts.
"""

from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from ssd_tf.conversion.packaging import custom_op, read_flatbuffer, write_flatbuffer
from ssd_tf.lite.runtime import native_stderr_silenced
from ssd_tf.model.detector import FunctionDetector
from ssd_tf.model.ssd import SSD

FLEX_OP = "FlexCombinedNonMaxSuppression"


def join(network: bytes, nms: bytes) -> bytes:
    """One graph, in which the offsets and scores that `network` gives are the inputs of `nms`."""
    whole, tail = read_flatbuffer(network), read_flatbuffer(nms)
    graph, (appended,) = whole.subgraphs[0], tail.subgraphs
    places = {index: len(graph.tensors) + index for index in range(len(appended.tensors))}
    for given, taken in zip(whole.signatureDefs[0].outputs, tail.signatureDefs[0].inputs, strict=True):
        places[taken.tensorIndex] = given.tensorIndex  # Both are sorted by name: offsets, then scores.
    for tensor in appended.tensors:
        tensor.buffer += len(whole.buffers)
    for op in appended.operators:
        op.opcodeIndex += len(whole.operatorCodes)
        op.inputs, op.outputs = ([places[index] for index in side] for side in (op.inputs, op.outputs))
    outputs = {output.name.decode(): places[output.tensorIndex] for output in tail.signatureDefs[0].outputs}
    graph.tensors += appended.tensors
    graph.operators += appended.operators
    graph.outputs = [outputs[name] for name in ("boxes", "labels", "scores", "count")]
    whole.buffers += tail.buffers
    whole.operatorCodes += tail.operatorCodes
    whole.signatureDefs = None
    return write_flatbuffer(whole)


def flex_detector(content: bytes, model: SSD) -> FunctionDetector:
    """The file up to its NMS op in the real interpreter, then that op in TensorFlow."""
    flatbuffer = read_flatbuffer(content)
    graph, nms = flatbuffer.subgraphs[0], custom_op(flatbuffer, FLEX_OP)
    graph.operators, graph.outputs = graph.operators[: graph.operators.index(nms)], list(nms.inputs[:2])
    code = flatbuffer.operatorCodes[nms.opcodeIndex]
    # The runtime refuses a file that so much as lists the op.
    code.builtinCode, code.deprecatedBuiltinCode, code.customCode = 0, 0, None
    with native_stderr_silenced():
        interpreter = Interpreter(model_content=write_flatbuffer(flatbuffer))
        interpreter.allocate_tensors()

    def detect(images: np.ndarray) -> Any:
        interpreter.set_tensor(graph.inputs[0], images)
        interpreter.invoke()
        return model.postprocess.suppress(*map(interpreter.get_tensor, graph.outputs))

    return FunctionDetector(detect, model.classes, model.config.model.image_size)

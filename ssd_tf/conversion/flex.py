"""Runs a Flex export for its self-check, although no Python runtime has the Flex kernels."""

from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from ssd_tf.conversion.packaging import custom_op, read_flatbuffer, write_flatbuffer
from ssd_tf.lite.runtime import native_stderr_silenced
from ssd_tf.model.detector import FunctionDetector
from ssd_tf.model.ssd import SSD

FLEX_OP = "FlexCombinedNonMaxSuppression"


def flex_detector(content: bytes, model: SSD) -> FunctionDetector:
    """The file up to its NMS op in the real interpreter, then that op in TensorFlow."""
    flatbuffer = read_flatbuffer(content)
    graph, nms = flatbuffer.subgraphs[0], custom_op(flatbuffer, FLEX_OP)
    graph.operators, graph.outputs = graph.operators[: graph.operators.index(nms)], list(nms.inputs[:2])
    flatbuffer.signatureDefs = None
    code = flatbuffer.operatorCodes[nms.opcodeIndex]
    code.builtinCode, code.deprecatedBuiltinCode, code.customCode = 0, 0, None
    with native_stderr_silenced():
        interpreter = Interpreter(model_content=write_flatbuffer(flatbuffer))
        interpreter.allocate_tensors()

    def detect(images: np.ndarray) -> Any:
        interpreter.set_tensor(graph.inputs[0], images)
        interpreter.invoke()
        return model.postprocess.suppress(*map(interpreter.get_tensor, graph.outputs))

    return FunctionDetector(detect, model.classes, model.config.model.image_size)

"""Turns the converter's output into the file that existing apps expect."""

import io
import zipfile
from collections.abc import Sequence
from typing import Any

from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.tools import flatbuffer_utils
from flatbuffers import flexbuffers

from ssd_tf.conversion.metadata import LABELS_FILE
from ssd_tf.lite.detector import DETECTION_OP


def label_lines(classes: Sequence[str], numbered: bool = False) -> bytes:
    # A line break inside a name would shift every label after it.
    names = (" ".join(name.splitlines()) for name in classes)
    return "".join(
        f"{index} {name}\n" if numbered else f"{name}\n" for index, name in enumerate(names)
    ).encode()


def read_flatbuffer(content: bytes) -> Any:
    return flatbuffer_utils.read_model_from_bytearray(bytearray(content))


def write_flatbuffer(model: Any) -> bytes:
    return bytes(flatbuffer_utils.convert_object_to_bytearray(model))


def custom_op(model: Any, name: str) -> Any:
    operators = model.subgraphs[0].operators
    return next(op for op in operators if model.operatorCodes[op.opcodeIndex].customCode == name.encode())


def in_classic_form(content: bytes, metadata: bytes, most: int) -> bytes:
    """Orders and names the outputs as Google's first SSD files do: boxes, classes, scores, count."""
    model = read_flatbuffer(content)
    graph = model.subgraphs[0]
    for index, tensor in enumerate(graph.tensors):
        tensor.name = f"t{index}"  # The converter's names are a twentieth of the file.
    graph.tensors[graph.inputs[0]].name = "image"
    op = custom_op(model, DETECTION_OP)
    # The converter drops this attribute, and its default of 100 would cut a crowded photo short.
    options = flexbuffers.Loads(bytes(op.customOptions)) | {"detections_per_class": most}
    op.customOptions, graph.outputs = list(flexbuffers.Dumps(options)), list(op.outputs)
    for position, shape in enumerate([[1, most, 4], [1, most], [1, most], [1]]):
        tensor = graph.tensors[graph.outputs[position]]
        tensor.name, tensor.shape = f"{DETECTION_OP}:{position}" if position else DETECTION_OP, shape
    # Given a signature, pycoral assumes another order.
    model.signatureDefs = None

    buffer, entry = schema.BufferT(), schema.MetadataT()
    buffer.data, entry.name, entry.buffer = list(metadata), "TFLITE_METADATA", len(model.buffers)
    model.buffers.append(buffer)
    model.metadata = [*(model.metadata or []), entry]
    return write_flatbuffer(model)


def with_labels(content: bytes, classes: Sequence[str]) -> bytes:
    stream = io.BytesIO(content)
    with zipfile.ZipFile(stream, "a") as archive:
        # A bare ZipInfo has a fixed date and no compression, which readers require.
        archive.writestr(zipfile.ZipInfo(LABELS_FILE), label_lines(classes))
    return stream.getvalue()

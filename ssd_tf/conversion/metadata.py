"""TFLite metadata, which tells MediaPipe and Android's libraries how to read a detector.

No metadata writer installs beside current TensorFlow, so the few tables of `metadata_schema.fbs`
(tensorflow/tflite-support) that a detector needs are built here, as {field slot: value}.
"""

from typing import Any

import flatbuffers
import numpy as np

LABELS_FILE = "labels.txt"
_FEATURE, _IMAGE, _BOX = 1, 2, 3


def detector_metadata(name: str, description: str, version: str) -> bytes:
    def content(kind: int, properties: dict[int, Any]) -> dict[int, Any]:
        return {0: kind, 1: properties}

    # Normalisation is inside the graph, so its mean is 0 and its deviation 1.
    normalisation = {0: 1, 1: {0: np.zeros(1, np.float32), 1: np.ones(1, np.float32)}}
    image = {0: "image", 3: content(_IMAGE, {0: 1}), 4: [normalisation]}
    outputs = [
        {0: "location", 3: content(_BOX, {0: np.array([1, 0, 3, 2], np.uint32), 1: 1})},
        {0: "category", 3: content(_FEATURE, {}), 6: [{0: LABELS_FILE, 2: 3}]},
        {0: "score", 3: content(_FEATURE, {})},
        {0: "number of detections", 3: content(_FEATURE, {})},
    ]
    builder = flatbuffers.Builder()
    model = {0: name, 1: description, 2: version, 3: [{2: [image], 3: outputs}], 7: "1.2.0"}
    builder.Finish(_write(builder, model), b"M001")
    return bytes(builder.Output())


def _write(builder: flatbuffers.Builder, value: Any) -> int:
    """Writes a string, a vector of numbers or of tables, or a table whose integers are one-byte enums."""
    if isinstance(value, str):
        return builder.CreateString(value)
    if isinstance(value, np.ndarray):
        return builder.CreateNumpyVector(value)
    if isinstance(value, list):
        tables = [_write(builder, table) for table in value]
        builder.StartVector(4, len(tables), 4)
        for table in reversed(tables):
            builder.PrependUOffsetTRelative(table)
        return builder.EndVector()
    children = {slot: _write(builder, field) for slot, field in value.items() if not isinstance(field, int)}
    builder.StartObject(max(value, default=0) + 1)
    for slot, field in value.items():
        if slot in children:
            builder.PrependUOffsetTRelativeSlot(slot, children[slot], 0)
        else:
            builder.PrependUint8Slot(slot, field, 0)
    return builder.EndObject()

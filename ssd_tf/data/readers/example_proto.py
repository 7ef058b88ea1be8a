"""TFRecord files of tf.train.Example, and label maps, read without importing TensorFlow."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from ssd_tf.data.files import MAX_LABEL_BYTES, MAX_YAML_BYTES, read_text
from ssd_tf.data.photos import EmbeddedPhoto
from ssd_tf.errors import UserError

# The wire layouts of tf.train.Example and of the Object Detection API's StringIntLabelMap.
# Each field is a name, a number, whether it repeats, and a scalar type or another message.
_MESSAGES = {
    "Bytes": [("value", 1, True, "BYTES")],
    "Floats": [("value", 1, True, "FLOAT")],
    "Ints": [("value", 1, True, "INT64")],
    "Feature": [("bytes", 1, False, "Bytes"), ("floats", 2, False, "Floats"), ("ints", 3, False, "Ints")],
    "Entry": [("key", 1, False, "STRING"), ("value", 2, False, "Feature")],
    "Features": [("feature", 1, True, "Entry")],
    "Example": [("features", 1, False, "Features")],
    "Item": [("name", 1, False, "STRING"), ("id", 2, False, "INT32"), ("display_name", 3, False, "STRING")],
    "LabelMap": [("item", 1, True, "Item")],
}
_HEADER, _FOOTER = 12, 4  # a length and its checksum; the data's checksum


@dataclass(frozen=True)
class Record:
    file: Path
    start: int
    data: bytes
    features: dict[str, list[Any]]

    def get(self, key: str) -> list[Any]:
        return self.features.get(key, [])

    def texts(self, key: str) -> list[str]:
        return [value.decode() for value in self.get(key)]

    def photo(self, key: str, name: str) -> EmbeddedPhoto | None:
        """Where in the file a feature's bytes lie, so that they need not be kept."""
        encoded = next(iter(self.get(key)), b"")
        start = self.start + self.data.index(encoded)
        return EmbeddedPhoto(self.file, name, start, len(encoded)) if encoded else None


@cache
def _types() -> dict[str, Any]:
    from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

    schema = descriptor_pb2.FileDescriptorProto(name="records.proto")
    for name, fields in _MESSAGES.items():
        message = schema.message_type.add(name=name)
        for field, number, repeats, kind in fields:
            details: dict[str, Any] = {"type_name": kind} if kind in _MESSAGES else {"type": f"TYPE_{kind}"}
            details["label"] = "LABEL_REPEATED" if repeats else "LABEL_OPTIONAL"
            message.field.add(name=field, number=number, **details)
    return message_factory.GetMessages([schema], descriptor_pool.DescriptorPool())


def read_records(file: Path) -> Iterator[Record]:
    from google.protobuf.message import DecodeError

    try:
        with file.open("rb") as stream:
            size = file.stat().st_size
            while header := stream.read(_HEADER):
                start, length = stream.tell(), int.from_bytes(header[:8], "little")
                if length > min(size - start - _FOOTER, MAX_LABEL_BYTES):
                    raise DecodeError(f"the record at byte {start - len(header):,} runs past the end")
                data = stream.read(length)
                stream.read(_FOOTER)
                features = {
                    entry.key: [*entry.value.bytes.value, *entry.value.floats.value, *entry.value.ints.value]
                    for entry in _types()["Example"].FromString(data).features.feature
                }
                yield Record(file, start, data, features)
    except (DecodeError, OSError) as error:
        raise UserError(
            f"{file} is cut short, compressed or not a TFRecord ({error}); copy it again, uncompressed."
        ) from None


def read_label_map(file: Path) -> dict[int, str]:
    from google.protobuf import text_format

    try:
        text = read_text(file, MAX_YAML_BYTES)
        items = text_format.Parse(text, _types()["LabelMap"](), allow_unknown_field=True).item
    except (text_format.ParseError, RecursionError) as error:
        raise UserError(f"{file} is not a valid label map ({error}); mend it.") from None
    return dict(sorted((item.id, item.display_name or item.name) for item in items))

"""TFRecords of the TF Object Detection API, whole or sharded, with or without the photos inside."""

import re
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath

from ssd_tf.data.drafts import Box, Draft, Units
from ssd_tf.data.files import expecting, stated_size
from ssd_tf.data.readers.example_proto import Record, read_label_map, read_records
from ssd_tf.data.source import Source
from ssd_tf.errors import UserError

NAME = "TFRecord"
_NAME = re.compile(r"(?i)\.(tf)?rec(ords?)?(-\d+-of-\d+)?(\.gz)?$|-\d+-of-\d+$")
_SHARD = re.compile(r"(.*)-(\d+)-of-(\d+)(.*)")


def find(source: Source) -> list[Path]:
    if source.is_file and (shard := _SHARD.fullmatch(source.path.name)):
        return _shards(source.path.parent, shard)
    return sorted(file for file in source.candidates() if _NAME.search(file.name))


def _shards(folder: Path, shard: re.Match[str]) -> list[Path]:
    """One shard stands for its whole set."""
    matches = (_SHARD.fullmatch(file.name) for file in sorted(folder.iterdir()))
    return [folder / match[0] for match in matches if match and match.group(1, 3, 4) == shard.group(1, 3, 4)]


def read(source: Source, files: list[Path]) -> Iterator[Draft]:
    maps = {
        file.parent: read_label_map(file) for file in source.files(".pbtxt") if "label" in file.name.lower()
    }
    counted: set[Path] = set()
    for file in files:
        if file not in counted and (shard := _SHARD.fullmatch(file.name)):
            counted.update(present := _shards(file.parent, shard))
            if len(present) < int(shard[3]):
                detail = f"{len(present)} of {int(shard[3])} are there"
                source.problems.add("Shards missing, the others read", file, detail)
        names = next((maps[f] for f in [*file.parents, *maps] if f in maps), {})
        source.declared_classes += names.values()
        for index, record in enumerate(read_records(file)):
            with expecting("the Object Detection API's records", file):
                yield _draft(record, index, names)


def _draft(record: Record, index: int, names: dict[int, str]) -> Draft:
    stated = next(filter(None, record.texts("image/filename") + record.texts("image/source_id")), "")
    embedded = record.photo("image/encoded", PureWindowsPath(stated).name or f"record {index}")
    if not embedded and not stated:
        raise KeyError("image/encoded")
    corners = [record.get(f"image/object/bbox/{corner}") for corner in ("xmin", "ymin", "xmax", "ymax")]
    count = len(corners[0])
    labels = record.texts("image/object/class/text")
    if count and not any(labels):
        if not names:
            raise UserError(f"{record.file} has class ids but no names; put its label_map.pbtxt beside it.")
        labels = [names.get(label, "") for label in record.get("image/object/class/label")]
    difficult = record.get("image/object/difficult") or [0] * count
    crowd = record.get("image/object/is_crowd") or record.get("image/object/group_of") or [0] * count
    if any(len(values) != count for values in (labels, *corners, difficult, crowd)):
        raise ValueError(f"record {index} has unequal numbers of corners and classes")
    rows = zip(labels, *corners, map(bool, difficult), map(bool, crowd), strict=True)
    size = stated_size(*(next(iter(record.get(f"image/{side}")), None) for side in ("width", "height")))
    return Draft(
        record.file,
        () if embedded else (stated,),
        [Box(*row) for row in rows],
        Units.FRACTIONS,
        size,
        embedded=embedded,
    )

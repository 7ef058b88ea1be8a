"""Tells which format a path holds, and reads it."""

from dataclasses import dataclass, replace
from pathlib import Path
from types import ModuleType

from ssd_tf.data.archive import unpack
from ssd_tf.data.assemble import Checked, check_pairs, pair_photos, same_boxes
from ssd_tf.data.files import read_head
from ssd_tf.data.problems import Problems
from ssd_tf.data.readers import coco, cvat, label_studio, labelme, table, tfds, tfrecord, voc, yolo
from ssd_tf.data.source import Source
from ssd_tf.errors import UserError
from ssd_tf.lite.images import find_photos

# By the prefix that picks one, as in voc:my_photos.
READERS = {
    "voc": voc,
    "coco": coco,
    "cvat": cvat,
    "labelme": labelme,
    "labelstudio": label_studio,
    "csv": table,
    "yolo": yolo,
    "tfrecord": tfrecord,
}


@dataclass
class Reading:
    format: str
    declared_classes: list[str]
    photos: list[Checked]
    problems: Problems


def absolute(given: str) -> str:
    """A `--data` value that means the same from any working folder."""
    prefix, colon, rest = given.partition(":")
    if colon and prefix in READERS:
        return f"{prefix}:{absolute(rest)}"
    return given if colon and prefix == "tfds" else str(Path(given).expanduser().resolve())


def is_at_hand(given: str) -> bool:
    prefix, colon, rest = given.partition(":")
    return given.startswith("tfds:") or Path(rest if colon and prefix in READERS else given).exists()


def read_path(given: str, images: list[Path]) -> Reading:
    """Reads a folder, a label file, a ZIP or `tfds:NAME`. Photos are looked for in `images`, if any."""
    prefix, colon, rest = given.partition(":")
    if colon and prefix == "tfds":
        problems = Problems()
        classes, drafts = tfds.read(rest, problems)
        photos = check_pairs(pair_photos(drafts, [], problems), Path(), problems)
        return _not_empty(given, Reading(tfds.NAME, classes, photos, problems))
    readers, name = ({prefix: READERS[prefix]}, rest) if colon and prefix in READERS else (READERS, given)
    path = Path(name).expanduser().resolve()
    if not name or not path.exists():
        raise UserError(f"{name or repr(name)} does not exist; give the folder with your photos and labels.")
    if path.suffix.lower() != ".zip" or path.is_dir():
        return _read(name, Source(path), readers, images)
    folder = unpack(path)

    def in_archive(text: str) -> str:
        return text.replace(str(folder), str(path))

    try:
        reading = _read(name, Source(folder, alone=True), readers, images)
    except UserError as error:
        raise UserError(in_archive(str(error))) from None
    reading.problems[:] = [
        replace(problem, file=in_archive(problem.file), detail=in_archive(problem.detail))
        for problem in reading.problems
    ]
    return reading


def _read(name: str, source: Source, readers: dict[str, ModuleType], images: list[Path]) -> Reading:
    found = {prefix: files for prefix, reader in readers.items() if (files := reader.find(source))}
    if not found:
        for file in source.candidates(".json", ".xml", ".csv", ".yaml"):
            if not read_head(file).strip():
                raise UserError(f"{file} is empty; export the labels again.")
        formats = ", ".join(reader.NAME for reader in readers.values())
        raise UserError(
            f"{name} holds no labels in a known format ({formats}); "
            "give the folder, ZIP or file that your labelling tool exported."
        )
    if len(found) == 1:
        [(prefix, files)] = found.items()
        return _not_empty(name, _read_as(readers[prefix], files, source, images))
    try:
        readings = [_read_as(readers[prefix], files, source, images) for prefix, files in found.items()]
    except UserError:
        readings = []
    if not readings or not all(_agree(readings[0], other) for other in readings[1:]):
        formats = " and ".join(f"{readers[key].NAME} ({files[0].name})" for key, files in found.items())
        choices = " or ".join(f"{prefix}:{name}" for prefix in found)
        raise UserError(f"{name} holds labels as {formats}, which differ; choose one by writing {choices}.")
    best = max(readings, key=lambda reading: len({photo.splits for photo in reading.photos}))
    formats = " and ".join(reading.format for reading in readings)
    best.problems.add("The same labels in several formats, read once", source.path, formats)
    return _not_empty(name, best)


def _read_as(reader: ModuleType, files: list[Path], source: Source, images: list[Path]) -> Reading:
    source = source.unread()
    problems = source.problems
    drafts = list(reader.read(source, files))
    photos = [photo for folder in images for photo in find_photos(folder)] if images else source.all_photos()
    pairs = pair_photos(drafts, photos, problems)
    if not pairs and drafts:
        first = next(iter(drafts[0].photo_names), "the first")
        where = f"are not in {images[0]}" if images else "were not found"
        raise UserError(
            f"The photos that {source.path} labels, such as {first}, "
            f"{where} or cannot be told apart; give the one folder that holds them with --images."
        )
    used = {photo for _, photo in pairs}
    # One label file of several, such as train.json, is not expected to cover other splits' folders.
    folders = {photo.parent for photo in used if isinstance(photo, Path)}
    for photo in photos:
        if photo not in used and folders and (not source.is_file or photo.parent in folders):
            problems.add("Photo with no labels, left out", photo)
    return Reading(reader.NAME, source.declared_classes, check_pairs(pairs, source.root, problems), problems)


def _agree(first: Reading, second: Reading) -> bool:
    ours, theirs = (sorted(r.photos, key=lambda entry: entry.facts) for r in (first, second))
    return len(ours) == len(theirs) and all(
        a.facts == b.facts and same_boxes(a, b) for a, b in zip(ours, theirs, strict=True)
    )


def _not_empty(name: str, reading: Reading) -> Reading:
    if not reading.photos:
        cause = f" ({str(reading.problems[0]).rstrip('.')})" if reading.problems else ""
        raise UserError(
            f"{name} holds no usable labelled photo{cause}; mend the labels or export them again."
        )
    return reading

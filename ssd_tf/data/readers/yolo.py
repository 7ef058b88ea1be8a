"""YOLO: one text file a photo, with a row of class id, centre and size (or a polygon) an object."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from ssd_tf.data.drafts import Box, Draft, Units
from ssd_tf.data.files import number, read_head, read_lines
from ssd_tf.data.finder import fold, without_suffix
from ssd_tf.data.readers.yolo_layout import Layout, descriptions, is_name_file, labels_folder, read_layout
from ssd_tf.data.shapes import UNREADABLE, around_flat
from ssd_tf.data.source import Source
from ssd_tf.data.splits import split_of_folders
from ssd_tf.errors import UserError
from ssd_tf.lite.images import find_photos, walk_files

NAME = "YOLO"
_ROW = re.compile(rb"(?m)^(\xef\xbb\xbf|\xff\xfe|\xfe\xff)?[ \t]*\d[\d.e+]*([ \t]+[-+.\d][-+.,\deE]*){4}")
_NO_BACKGROUND = "Photo with no label file, used as background as YOLO does"


def find(source: Source) -> list[Path]:
    if found := descriptions(source):
        return found
    if source.is_file and source.path.suffix.lower() not in (".txt", ".data", ".names", ".labels"):
        return []
    return next(([file] for file in source.files(".txt") if _ROW.search(read_head(file))), [])


def read(source: Source, _: list[Path]) -> Iterator[Draft]:
    layout = read_layout(source)
    if not layout.names:
        source.problems.add("No classes.txt or data.yaml, so classes are named by number", source.path)
    for names in layout.names.values():
        source.declared_classes += names.values()
    listed = _listed_photos(source, layout)
    folders = {place: splits for f, splits in layout.folders.items() for place in (f, labels_folder(f))}

    @cache
    def about(folder: Path) -> tuple[dict[int, str] | None, list[str]]:
        above = [folder, *folder.parents]
        return _names_for(above, layout), [split for place in above for split in folders.get(place, ())]

    def read_file(file: Path) -> Draft:
        names, splits = about(file.parent)
        boxes = [_box(line, names, layout.keypoints) for line in read_lines(file) if not line.startswith("#")]
        draft = Draft(file, (file.stem,), boxes, Units.FRACTIONS, own_file=True)
        if folders or listed:
            splits = splits or _listed_splits(file, listed) or [split_of_folders(file.parts[-3:-1]) or ""]
            draft.splits = tuple(filter(None, splits))
        return draft

    files = _label_files(source, layout, listed)
    yield from source.read_each(files, read_file)
    labelled = {_place(file.parent, file.stem) for file in files}
    for folder, splits in layout.folders.items():
        photos = find_photos(folder)
        source.other_photos += photos
        for photo in photos:
            if labelled.isdisjoint(
                _place(f, photo.stem) for f in (photo.parent, labels_folder(photo.parent))
            ):
                yield _background(source, photo, str(photo), splits)
    stems = {fold(file.stem) for file in files}
    for stem, entries in listed.items():
        if stem not in stems:
            yield from (_background(source, file, line, splits) for file, line, splits in entries)


Listed = dict[str, list[tuple[Path, str, list[str]]]]  # by stem: the list, its line and its splits


def _listed_photos(source: Source, layout: Layout) -> Listed:
    listed: Listed = defaultdict(list)
    for file, splits in layout.lists.items():
        for line in read_lines(file):
            listed[without_suffix(fold(line).rpartition("/")[2])].append((file, line, splits))
        if not file.is_relative_to(source.root):
            source.other_photos += find_photos(file.parent)
    return listed


def _listed_splits(file: Path, listed: Listed) -> list[str]:
    entries = listed.get(fold(file.stem), [])
    # Folders decide between photos of one name; a list may write them from any starting point.
    own = set(fold(file).split("/")[-4:-1])
    shared = [len(own.intersection(fold(line).split("/")[-4:-1])) for _, line, _ in entries]
    return [s for entry, count in zip(entries, shared, strict=True) if count == max(shared) for s in entry[2]]


def _label_files(source: Source, layout: Layout, listed: Listed) -> list[Path]:
    places = [place for folder in layout.folders for place in (folder, labels_folder(folder))]
    places += [file.parent for file in layout.lists if not file.is_relative_to(source.root)]
    files = [file for place in places for file in walk_files(place) if file.suffix.lower() == ".txt"]
    if source.is_file and source.path.suffix.lower() == ".txt" and _ROW.search(read_head(source.path)):
        return [source.path]
    if not source.is_file or not layout.folders or listed:
        files += source.files(".txt")
    return [
        file
        for file in dict.fromkeys(files)
        if not (is_name_file(file) or file in layout.lists or _is_note(file))
    ]


def _is_note(file: Path) -> bool:
    """True unless it holds boxes: a photo may be called test.jpg."""
    named_so = re.match(r"(?i)(readme|license|requirements|train|valid|val|test)\.", file.name)
    return bool(named_so and not _ROW.search(read_head(file)))


def _place(folder: Path, stem: str) -> str:
    return fold(f"{folder}/{stem}")


def _background(source: Source, file: Path, name: str, splits: list[str]) -> Draft:
    source.problems.add(_NO_BACKGROUND, file, name)
    return Draft(file, (name,), splits=tuple(splits), own_file=True)


def _names_for(folders: list[Path], layout: Layout) -> dict[int, str] | None:
    """The nearest list of names above a label file, or else the only one."""
    if nearest := [layout.names[folder] for folder in folders if folder in layout.names]:
        return nearest[0]
    lists = list(layout.names.values())
    if any(names != lists[0] for names in lists):
        raise UserError(f"{folders[0]} could use any of several class lists; put its own classes.txt in it.")
    return lists[0] if lists else None


def _box(line: str, names: dict[int, str] | None, keypoints: bool) -> Box:
    index, *values = map(number, line.split())
    name = ""
    if math.isfinite(index) and index == int(index):
        name = str(int(index)) if names is None else names.get(int(index), "")
    if len(values) < 4:
        return Box(name, *UNREADABLE)
    if len(values) >= 6 and not keypoints:
        # A polygon. An odd number left over is a model's confidence, as is a box's fifth.
        return Box(name, *around_flat(values[: len(values) // 2 * 2]))
    x, y, width, height = values[:4]
    return Box(name, x - width / 2, y - height / 2, x + width / 2, y + height / 2)

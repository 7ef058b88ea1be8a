"""What a YOLO data set says about itself: class names and splits, from data.yaml or Darknet's files."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath
from typing import Any

from ssd_tf.data.files import expecting, read_head, read_lines, read_yaml
from ssd_tf.data.source import Source
from ssd_tf.data.splits import split_in_names
from ssd_tf.errors import UserError

_NAME_FILES = ("classes.txt", "labels.txt", "_classes.txt")


@dataclass
class Layout:
    names: dict[Path, dict[int, str]] = field(default_factory=dict)  # by the folder that declares them
    folders: dict[Path, list[str]] = field(default_factory=lambda: defaultdict(list))  # of photos: splits
    lists: dict[Path, list[str]] = field(default_factory=lambda: defaultdict(list))  # of photos: splits
    keypoints: bool = False


def descriptions(source: Source) -> list[Path]:
    """The data.yaml files, whatever they are called."""
    pattern = rb"""\bnames["']?\s*:"""
    return [file for suffix in (".yaml", ".yml") for file in source.matching(suffix, pattern)]


def is_name_file(file: Path) -> bool:
    return file.name.casefold() in _NAME_FILES or file.suffix.lower() in (".names", ".labels")


def is_photo_list(file: Path) -> bool:
    return bool(re.search(rb"(?im)\.(jpe?g|png|bmp|webp|tiff?|heic)\s*$", read_head(file)))


def labels_folder(photos: Path) -> Path:
    """YOLO's rule: the innermost `images` becomes `labels`."""
    parts = list(photos.parts)
    for index in reversed(range(len(parts))):
        if parts[index].casefold() == "images":
            return Path(
                *parts[:index],
                parts[index].replace("images", "labels").replace("Images", "Labels"),
                *parts[index + 1 :],
            )
    return photos


def read_layout(source: Source) -> Layout:
    layout = Layout()
    declared_by: dict[Path, Path] = {}

    def declare(file: Path, names: dict[int, str]) -> None:
        if layout.names.setdefault(file.parent, names) != names:
            raise UserError(
                f"{declared_by[file.parent]} and {file} list different classes; name the one to use."
            )
        declared_by[file.parent] = file

    for file in descriptions(source):
        document = read_yaml(file)
        with expecting("a YOLO data.yaml", file):
            declare(file, _names(document["names"]))
            layout.keypoints = "kpt_shape" in document
            _add_splits(source, layout, file, document)
    if not layout.names:
        files = [file for file in source.files(".txt", ".names", ".labels") if is_name_file(file)]
        if not files and not source.alone and source.root.name.casefold() == "labels":
            files = list(filter(is_name_file, source.root.parent.glob("*")))
        for file in [source.path] if source.path in files else files:
            declare(file, dict(enumerate(read_lines(file))))
    if not layout.folders and not layout.lists:
        for file in source.files(".txt"):
            if (split := split_in_names([file.stem])) and is_photo_list(file):
                layout.lists[file].append(split)
    return layout


def _names(names: Any) -> dict[int, str]:
    if not isinstance(names, list | dict):
        raise ValueError("names is not a list")
    pairs = list(names.items() if isinstance(names, dict) else enumerate(names))
    if not all(isinstance(name, str) for _, name in pairs):
        raise ValueError("a class name is not plain text")
    return dict(sorted((int(index), name) for index, name in pairs))


def _add_splits(source: Source, layout: Layout, file: Path, document: dict[str, Any]) -> None:
    for split in ("train", "val", "valid", "validation", "test"):
        entries = document.get(split) or []
        for entry in [entries] if isinstance(entries, str) else entries:
            if entry.strip() in ("", "null", "~"):
                continue
            places = _places(file.parent, document.get("path") or ".", entry.strip(), source.alone)
            found = next((place for place in places if place.exists() or labels_folder(place).is_dir()), None)
            if found is None:
                source.problems.add("Split whose folder is missing, left out", file, f"{split}: {entry}")
            else:
                (layout.lists if found.is_file() else layout.folders)[found].append(split)


def _places(home: Path, base: str, entry: str, alone: bool) -> Iterator[Path]:
    """Where an entry may be. Paths are often another machine's, or have one `..` too many."""
    written = (Path(base.replace("\\", "/")) / entry.replace("\\", "/")).expanduser()
    parts = [part for part in PureWindowsPath(written).parts if part != ".." and part[-1] not in ":\\"]
    # Tails keep the entry's last two parts, so that a lost train/images never becomes just images.
    shortest = min(2, len([part for part in PureWindowsPath(entry).parts if part != ".."]))
    tails = [home.joinpath(*parts[start:]) for start in range(len(parts) - shortest + 1)]
    exact = [] if alone else [(home / written).resolve()]
    yield from [*exact, *tails] if base != "." or written.is_absolute() else [*tails, *exact]
    for old, new in (("val", "valid"), ("valid", "val")):
        yield home.joinpath(*(new if part == old else part for part in tails[-1].parts[len(home.parts) :]))

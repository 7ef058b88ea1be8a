"""Pascal VOC: one XML file a photo, in the devkit's folders or beside the photos."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element

from ssd_tf.data.drafts import Box, Draft, Units
from ssd_tf.data.files import flag, number, read_head, read_lines, read_xml, stated_size
from ssd_tf.data.finder import fold, without_suffix
from ssd_tf.data.source import Source
from ssd_tf.data.splits import split_in_names
from ssd_tf.errors import UserError

NAME = "Pascal VOC"
_CORNERS = ("xmin", "ymin", "xmax", "ymax")


def find(source: Source) -> list[Path]:
    files = source.candidates(".xml")
    is_voc = (re.search(rb"<annotation[\s>/]", read_head(file).replace(b"\0", b"")) for file in files)
    return files if any(is_voc) else []


def read(source: Source, files: list[Path]) -> Iterator[Draft]:
    lists = _split_lists(source)
    unused = {(base, stem) for base, stems in lists.items() for stem in stems}
    for file in files:
        base = next((folder for folder in file.parents if folder in lists), None) if lists else None
        unused.discard((base, fold(file.stem)))
        try:
            root = read_xml(file)
        except UserError as error:
            source.problems.add("Unreadable label file, left out", file, str(error))
            continue
        if root.tag != "annotation":
            source.problems.add("XML file that is not VOC labels, left out", file)
            continue
        stated = (root.findtext("filename") or "").strip()
        yield Draft(
            file,
            (file.stem, stated) if stated else (file.stem,),
            [_box(element) for element in root.iterfind("object")],
            Units.VOC_PIXELS,
            stated_size(root.findtext("size/width"), root.findtext("size/height")),
            splits=tuple(lists[base].get(fold(file.stem), ())) if base else None,
            own_file=True,
        )
    for base, stem in sorted(unused) if not source.is_file else ():
        source.problems.add("Listed photo with no label file, left out", base / "ImageSets", stem)


def _box(element: Element) -> Box:
    # Only direct children: a person's <part> elements have names and boxes of their own.
    box = element.find("bndbox")
    x1, y1, x2, y2 = (number(None if box is None else box.findtext(corner)) for corner in _CORNERS)
    return Box(element.findtext("name") or "", x1, y1, x2, y2, flag(element.findtext("difficult")))


def _split_lists(source: Source) -> dict[Path, dict[str, list[str]]]:
    """For each folder that has ImageSets, the splits of each photo."""
    files = defaultdict(list)
    for file in source.files(".txt"):
        folders = [part.casefold() for part in file.parts[-3:-1]]
        if folders == ["imagesets", "main"]:
            files[file.parents[2]].append(file)
        elif folders[-1] == "imagesets":
            files[file.parents[1]].append(file)
        elif file.stem.isalpha() and split_in_names([file.stem]):
            files[file.parent].append(file)
    lists: dict[Path, dict[str, list[str]]] = {}
    for base, paths in files.items():
        for path in paths:
            lines = read_lines(path)
            if "_" in path.stem and all(re.search(r"\s(-1|0|1)$", line) for line in lines):
                continue  # the devkit's lists for classification, such as cat_train.txt
            names = [path.stem, f"{base.name}/{path.stem}"] if len(files) > 1 else [path.stem]
            for line in lines:
                stem = without_suffix(fold(line).rpartition("/")[2]).removesuffix(".xml")
                lists.setdefault(base, defaultdict(list))[stem] += names
    return lists

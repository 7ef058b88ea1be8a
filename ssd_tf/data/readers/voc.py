"""Pascal VOC: one XML file a photo, in the devkit's folders or beside the photos."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from xml.etree.ElementTree import Element

from ssd_tf.data.drafts import Box, Draft, Frame, Units
from ssd_tf.data.files import flag, number, read_lines, read_xml, stated_size
from ssd_tf.data.finder import fold, without_suffix
from ssd_tf.data.source import Source
from ssd_tf.data.splits import split_in_names
from ssd_tf.errors import UserError

NAME = "Pascal VOC"
_CORNERS = ("xmin", "ymin", "xmax", "ymax")


def find(source: Source) -> list[Path]:
    if not any(source.matching(".xml", rb"<annotation[\s>/]")):
        return []
    return [file for file in source.candidates(".xml") if file.name != "annotations.xml"]  # CVAT's name


def read(source: Source, files: list[Path]) -> Iterator[Draft]:
    lists = _split_lists(source)
    home = cache(lambda folder: next((above for above in (folder, *folder.parents) if above in lists), None))
    for draft in source.read_each(files, _read_file):
        if base := home(draft.file.parent):
            draft.splits = tuple(lists[base].get(fold(draft.file.stem), ()))
        yield draft
    labelled = {(home(file.parent), fold(file.stem)) for file in source.files(".xml")}
    for base, stems in lists.items():
        for stem in stems:
            if (base, stem) not in labelled:
                source.problems.add("Listed photo with no label file, left out", base, stem)


def _read_file(file: Path) -> Draft:
    root = read_xml(file)
    if root.tag != "annotation":
        raise UserError(f"{file} is not a VOC annotation; move it away from the labels.")
    stated = (root.findtext("filename") or "").strip()
    by_labelimg = root.find("path") is not None and root.findtext("source/database") == "Unknown"
    return Draft(
        file,
        (file.stem, stated) if stated else (file.stem,),
        [_box(element) for element in root.iter("object")],
        Units.VOC_PIXELS,
        stated_size(root.findtext("size/width"), root.findtext("size/height")),
        own_file=True,
        frame=Frame.AS_STATED if by_labelimg else Frame.UNKNOWN,
    )


def _box(element: Element) -> Box:
    # Only direct children: a person's <part> elements have names and boxes of their own.
    box = element.find("bndbox")
    x1, y1, x2, y2 = (number(None if box is None else box.findtext(corner)) for corner in _CORNERS)
    return Box(element.findtext("name") or "", x1, y1, x2, y2, flag(element.findtext("difficult")))


def _split_lists(source: Source) -> dict[Path, dict[str, list[str]]]:
    """For each folder that has ImageSets, the splits of each photo."""
    files = defaultdict(list)
    texts = source.files(".txt")
    if source.root.name.casefold() == "annotations" and not source.alone:
        texts += sorted(source.root.parent.glob("ImageSets/Main/*.txt"))
    above_labels = {
        above for folder in {f.parent for f in source.files(".xml")} for above in (folder, *folder.parents)
    }
    for file in texts:
        folders = [part.casefold() for part in file.parts[-3:-1]]
        if folders == ["imagesets", "main"]:
            files[file.parents[2]].append(file)
        elif folders[-1] == "imagesets":
            files[file.parents[1]].append(file)
        elif file.stem.isalpha() and split_in_names([file.stem]):
            files[next(folder for folder in file.parents if folder in above_labels)].append(file)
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

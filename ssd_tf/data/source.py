"""The files behind one `--data` path, listed once for all readers."""

import copy
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Self

from ssd_tf.data.drafts import Draft
from ssd_tf.data.files import read_head
from ssd_tf.data.problems import Problems
from ssd_tf.data.splits import split_of_folders
from ssd_tf.errors import UserError
from ssd_tf.lite.images import PHOTO_SUFFIXES, find_photos, walk_files

# The VOC devkit keeps masks under the same names as the photos.
_MASK_FOLDERS = frozenset({"SegmentationClass", "SegmentationObject"})


class Source:
    """A folder, or one label file and the folder around it. If `alone`, its neighbours are not related."""

    def __init__(self, path: Path, alone: bool = False) -> None:
        self.path = path
        self.alone = alone
        self.is_file = path.is_file()
        self.root = path.parent if self.is_file else path
        self.problems = Problems()
        self.declared_classes: list[str] = []  # in the labels' own order, where they have one
        self.other_photos: list[Path] = []  # outside the root, where the labels point
        self._photos: list[Path] = []
        self._by_suffix: dict[str, list[Path]] = defaultdict(list)
        for file in walk_files(self.root):
            suffix = file.suffix.lower()
            if suffix not in PHOTO_SUFFIXES:
                self._by_suffix[suffix].append(file)
            elif file.parts[-2] not in _MASK_FOLDERS:
                self._photos.append(file)

    def unread(self) -> Self:
        """The same listing, without what a reader has noted on it."""
        fresh = copy.copy(self)
        fresh.problems, fresh.declared_classes, fresh.other_photos = Problems(), [], []
        return fresh

    def files(self, *suffixes: str) -> list[Path]:
        """The files with these suffixes, or all that are not photos."""
        return [file for suffix in suffixes or self._by_suffix for file in self._by_suffix.get(suffix, ())]

    def candidates(self, *suffixes: str) -> list[Path]:
        """Those of `files` that the user's path covers."""
        return [file for file in self.files(*suffixes) if not self.is_file or file == self.path]

    def matching(self, suffix: str, pattern: bytes) -> Iterator[Path]:
        """The candidates whose start matches a regular expression."""
        return (file for file in self.candidates(suffix) if re.search(pattern, read_head(file)))

    def read_each(self, files: Iterable[Path], read: Callable[[Path], Draft]) -> Iterator[Draft]:
        """For formats with a file a photo, where one bad file must not hide the rest."""
        for file in files:
            try:
                yield read(file)
            except UserError as error:
                self.problems.add("Unreadable label file, left out", file, str(error))

    def skip_shape(self, draft: Draft, shape: str, label: str) -> None:
        draft.skipped_shapes = True
        detail = f"{shape} {label!r} in {draft.photo_names[0]}"
        self.problems.add("Shape that encloses no area, left out", draft.file, detail)

    def all_photos(self) -> list[Path]:
        """The photos under the root or, if it holds only labels, in the usual folders beside it."""
        if self._photos or self.other_photos or self.alone:
            return list(dict.fromkeys([*self._photos, *self.other_photos]))
        return [
            photo
            for folder in sorted(self.root.parent.glob("*"))
            if folder.name.casefold() in ("images", "jpegimages")
            or (self.root.name.casefold() == "annotations" and split_of_folders([folder.name]))
            for photo in find_photos(folder)
        ]

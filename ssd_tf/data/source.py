"""The files behind one `--data` path, listed once for all readers."""

from collections import defaultdict
from pathlib import Path

from ssd_tf.data.problems import Problems
from ssd_tf.lite.images import PHOTO_SUFFIXES, walk_files

# The VOC devkit keeps masks under the same names as the photos.
_MASK_FOLDERS = frozenset({"SegmentationClass", "SegmentationObject"})


class Source:
    """A folder, or one label file and the folder around it."""

    def __init__(self, path: Path, problems: Problems) -> None:
        self.path = path
        self.is_file = path.is_file()
        self.root = path.parent if self.is_file else path
        self.problems = problems
        self.declared_classes: list[str] = []  # in the labels' own order, where they have one
        self.photos: list[Path] = []
        self.photo_folders: list[Path] = []  # folders elsewhere that the labels point to
        self._by_suffix: dict[str, list[Path]] = defaultdict(list)
        for file in walk_files(self.root):
            suffix = file.suffix.lower()
            if suffix not in PHOTO_SUFFIXES:
                self._by_suffix[suffix].append(file)
            elif file.parts[-2] not in _MASK_FOLDERS:
                self.photos.append(file)

    def files(self, *suffixes: str) -> list[Path]:
        """The files with these suffixes, or all that are not photos."""
        return [file for suffix in suffixes or self._by_suffix for file in self._by_suffix.get(suffix, ())]

    def candidates(self, *suffixes: str) -> list[Path]:
        """Those of `files` that the user's path covers."""
        return [file for file in self.files(*suffixes) if not self.is_file or file == self.path]

"""Finds the photo that a label means, however the labelling tool wrote its name."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from urllib.parse import unquote

from ssd_tf.data.drafts import Draft
from ssd_tf.data.splits import canonical, split_in_names, split_of_folders
from ssd_tf.lite.images import PHOTO_SUFFIXES

_UPLOAD_HASH = re.compile(r"^[0-9a-f]{8}(-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{12})?(-|__)")
_PHOTO_FOLDERS = {"annotations": ("jpegimages", "images"), "labels": ("images",)}


def fold(text: object) -> str:
    """A path as compared here: one kind of slash, one case, one way to spell an accent or a space."""
    return unicodedata.normalize("NFKC", str(text)).replace("\\", "/").casefold()


def without_suffix(name: str) -> str:
    stem, dot, suffix = name.rpartition(".")
    return stem if dot and f".{suffix.lower()}" in PHOTO_SUFFIXES else name


def _as_uploaded(stem: str) -> str:
    """Label Studio turns spaces into underscores and drops other punctuation."""
    return re.sub(r"[^-\w.]", "", stem.replace(" ", "_"))


class PhotoFinder:
    def __init__(self, photos: Iterable[Path]) -> None:
        self._by_path: dict[str, list[Path]] = defaultdict(list)
        self._by_stem: dict[str, list[Path]] = defaultdict(list)
        self._by_upload_name: dict[str, list[Path]] = defaultdict(list)
        self._by_folder_and_stem: dict[str, list[Path]] = defaultdict(list)
        self._bases: dict[Path, str] = {}  # where each label file's relative paths turned out to start
        for photo in dict.fromkeys(photos):
            path = without_suffix(fold(photo))
            *_, folder, stem = path.rsplit("/", 2)
            self._by_path[path].append(photo)
            self._by_stem[stem].append(photo)
            self._by_folder_and_stem[f"{folder}/{stem}"].append(photo)
            if (uploaded := _as_uploaded(stem)) != stem:
                self._by_upload_name[uploaded].append(photo)

    def find(self, draft: Draft) -> list[Path]:
        """The photos that fit best: one, none, or several that cannot be told apart."""
        label_folder = fold(draft.file).rpartition("/")[0]
        for stated in draft.photo_names:
            for name in _spellings(stated):
                found = self._candidates(without_suffix(name), label_folder, draft)
                if len(found) > 1:
                    ranks = [_rank(photo, stated, name, draft) for photo in found]
                    best = max(ranks)
                    found = [photo for photo, rank in zip(found, ranks, strict=True) if rank == best]
                if len(found) == 1 and "/" in name and (path := fold(found[0])).endswith(f"/{name}"):
                    self._bases[draft.file] = path.removesuffix(name)
                if found:
                    return found
        return []

    def _candidates(self, name: str, label_folder: str, draft: Draft) -> list[Path]:
        # Without the base, thousands of folders that each hold img/0001.jpg would all be compared.
        for path in (self._bases.get(draft.file, "") + name, *_usual_places(name, label_folder)):
            if path in self._by_path:
                return self._by_path[path]
        ending = name.split("/")[-2:]
        found = (
            self._by_folder_and_stem.get("/".join(ending))
            or self._by_stem.get(ending[-1])
            or self._by_upload_name.get(ending[-1], [])
        )
        # train/labels/1.txt never means valid/images/1.jpg, even if its own photo is lost.
        if draft.own_file and (own := split_of_folders(draft.file.parts[-3:-1])):
            return [photo for photo in found if split_of_folders(photo.parts[-3:-1]) in (own, None)]
        return found


def _spellings(stated: str) -> Iterator[str]:
    name = fold(stated.strip()).removeprefix("./")
    yield name
    name = fold(unquote(re.sub(r"^.*[?&]d=|[?].*$", "", stated.strip())))
    yield name
    yield _UPLOAD_HASH.sub("", name.rpartition("/")[2])


def _usual_places(name: str, label_folder: str) -> Iterator[str]:
    yield f"{label_folder}/{name}"
    for labels, photo_folders in _PHOTO_FOLDERS.items():
        before, found, after = f"{label_folder}/".rpartition(f"/{labels}/")
        if found:
            yield from (f"{before}/{folder}/{after}{name}" for folder in photo_folders)


def _rank(photo: Path, stated: str, name: str, draft: Draft) -> tuple[int, ...]:
    """Prefers the stated folders, then the label's own split, then nearness, then the exact name."""
    parts, label_parts = fold(photo).split("/"), fold(draft.file).split("/")
    named = None if draft.own_file else split_in_names([draft.file.name])
    own_split = (
        canonical(draft.splits[0]) if draft.splits else named or split_of_folders(draft.file.parts[-3:-1])
    )
    stated_files = {fold(other).rpartition("/")[2] for other in draft.photo_names}
    return (
        _shared_start(parts[-2::-1], name.split("/")[-2::-1]),
        own_split is not None and split_of_folders(photo.parts[-3:-1]) == own_split,
        _shared_start(parts[:-1], label_parts[:-1]),
        sum(folder in label_parts[-1] or folder in label_parts for folder in parts[-3:-1]),
        parts[-1] in stated_files,
        stated.endswith((photo.name, photo.stem)),
    )


def _shared_start(first: list[str], second: list[str]) -> int:
    pairs = list(zip(first, second, strict=False))
    return next((index for index, (a, b) in enumerate(pairs) if a != b), len(pairs))

"""Joins drafts to their photos and turns them into checked examples."""

import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ssd_tf.data.checks import check_boxes
from ssd_tf.data.classes import choose_classes, class_key
from ssd_tf.data.drafts import Box, Draft
from ssd_tf.data.finder import PhotoFinder
from ssd_tf.data.photos import Photo, PhotoFacts, inspect_photo
from ssd_tf.data.problems import Problems
from ssd_tf.data.records import Example
from ssd_tf.data.rotation import Rotations
from ssd_tf.data.splits import canonical, split_in_names, split_of_folders
from ssd_tf.errors import UserError

# Up to this many photos, each is decoded as a check. Above it, only those whose file ends wrongly are.
DECODE_ALL_UP_TO = 2_000


@dataclass(slots=True)
class Checked:
    """A photo whose boxes are in the inner convention, but whose classes are still names."""

    file: Path
    photo: Photo
    facts: PhotoFacts
    boxes: list[Box]
    splits: tuple[str, ...] | None


def pair_photos(drafts: list[Draft], photos: list[Path], problems: Problems) -> list[tuple[Draft, Photo]]:
    finder = PhotoFinder(photos)
    pairs: list[tuple[Draft, Photo]] = []
    for draft in drafts:
        if len(found := finder.find(draft)) == 1:
            pairs.append((draft, found[0]))
        elif draft.embedded:
            pairs.append((draft, draft.embedded))
        elif found:
            detail = f"{draft.photo_names[0]} could be {found[0]} or {found[1]}; give --images one folder"
            problems.add("Labels that fit several photos, left out", draft.file, detail)
        else:
            problems.add("Photo not found, its labels left out", draft.file, draft.photo_names[0])
    return pairs


def check_pairs(pairs: list[tuple[Draft, Photo]], root: Path, problems: Problems) -> list[Checked]:
    checked: dict[Photo, Checked] = {}
    inspected = list(zip(pairs, _inspect([photo for _, photo in pairs]), strict=True))
    readable = ((draft, facts) for (draft, _), facts in inspected if isinstance(facts, PhotoFacts))
    rotations = Rotations(readable, problems)
    for (draft, photo), facts in inspected:
        if isinstance(facts, UserError):
            problems.add("Unreadable photo, left out", photo, str(facts))
            continue
        boxes = check_boxes(draft, photo.name, facts, rotations, problems)
        if boxes is not None and (draft.boxes or draft.skipped_shapes) and not boxes:
            # Its objects are still in the picture, and would be learnt as background.
            problems.add("Photo none of whose boxes is usable, left out", draft.file, photo.name)
        elif boxes is not None:
            entry = Checked(draft.file, photo, facts, boxes, _splits(draft, photo, root))
            if (first := checked.setdefault(photo, entry)) is not entry:
                _merge(first, entry, problems)
        draft.boxes = []  # so that a large set is not held twice
    return list(checked.values())


def _inspect(photos: list[Photo]) -> list[PhotoFacts | UserError]:
    decode = len(photos) <= DECODE_ALL_UP_TO

    def inspect(photo: Photo) -> PhotoFacts | UserError:
        try:
            return inspect_photo(photo, decode)
        except UserError as error:
            return error

    if not decode:  # reading headers holds the interpreter's lock, so threads would only slow it
        return list(map(inspect, photos))
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
        return list(pool.map(inspect, photos))


def _splits(draft: Draft, photo: Photo, root: Path) -> tuple[str, ...] | None:
    if draft.splits is not None:
        return tuple(map(canonical, draft.splits))
    depth = len(root.parts)
    # A file named after its photo says nothing about splits: train_0001.xml may show a train.
    name = None if draft.own_file else split_in_names([draft.file.name])
    name = name or split_of_folders(draft.file.parts[depth:-1])
    if not name and isinstance(photo, Path) and photo.parts[:depth] == root.parts:
        name = split_of_folders(photo.parts[depth:-1])
    name = name or split_of_folders([root.name])
    return (name,) if name else None


def _merge(first: Checked, again: Checked, problems: Problems) -> None:
    """A photo labelled twice alike is one photo, in the splits of both."""
    if not same_boxes(first, again):
        if first.file != again.file:
            raise UserError(
                f"{first.file} and {again.file} give {first.photo.name} different boxes; "
                "name the one to use, or move the other away."
            )
        first.boxes = list(dict.fromkeys([*first.boxes, *again.boxes]))
        problems.add("Photo listed twice with different boxes, all kept", again.file, first.photo.name)
    elif first.splits == again.splits:
        problems.add("Photo labelled twice alike, counted once", again.file, first.photo.name)
    if again.splits:
        first.splits = tuple(dict.fromkeys([*(first.splits or ()), *again.splits]))


def same_boxes(first: Checked, second: Checked) -> bool:
    names = [np.array([class_key(box.name) for box in entry.boxes], str) for entry in (first, second)]
    if sorted(names[0]) != sorted(names[1]):
        return False
    scale = [first.facts.width, first.facts.height] * 2
    ours, theirs = (np.reshape([box[1:5] for box in e.boxes], (-1, 4)) * scale for e in (first, second))
    return all(
        (np.abs(theirs[names[1] == name] - box).max(axis=1) <= 1.01).any()
        for name, box in zip(names[0], ours, strict=True)
    )


def build_examples(
    checked: list[Checked], declared: list[str], known: Sequence[str], problems: Problems
) -> tuple[list[str], dict[str, list[Example]]]:
    """The class list, and the examples of each split; `all` holds every one."""
    uses = Counter(box.name for entry in checked for box in entry.boxes)
    first_file = {box.name: entry.file for entry in reversed(checked) for box in entry.boxes}
    classes = choose_classes(uses, first_file, declared, known, problems)
    ids = {class_key(name): index for index, name in reversed(list(enumerate(classes)))}
    any_split = any(entry.splits for entry in checked)
    splits: dict[str, list[Example]] = defaultdict(list)
    for entry in checked:
        table = np.array([box[1:7] for box in entry.boxes], np.float32).reshape(-1, 6)
        example = Example(
            entry.photo,
            entry.facts.width,
            entry.facts.height,
            boxes=table[:, :4].copy(),
            labels=np.array([ids[class_key(box.name)] for box in entry.boxes], np.int32),
            ignored=table[:, 4] + table[:, 5] > 0,
            crowd=table[:, 5] > 0,
            fingerprint=entry.facts.fingerprint,
        )
        names = ("train",) if entry.splits is None and any_split else entry.splits or ()
        if any_split and not names:
            problems.add("Photo in no split's list, used only in the split `all`", entry.photo)
        for name in dict.fromkeys(("all", *names)):
            splits[name].append(example)
    return classes, dict(splits)

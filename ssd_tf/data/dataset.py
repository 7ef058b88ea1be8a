"""A labelled data set: its classes, its splits, and which of them train and validate."""

import gc
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from ssd_tf.data.assemble import build_examples
from ssd_tf.data.formats import read_path
from ssd_tf.data.problems import Problems
from ssd_tf.data.records import Example, Split
from ssd_tf.data.splits import canonical, hold_out
from ssd_tf.errors import UserError

Paths = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]


class Dataset:
    def __init__(
        self,
        name: str,
        format_name: str,
        classes: list[str],
        splits: dict[str, list[Example]],
        problems: Problems,
        train_split: str | None = None,
        val_split: str | None = None,
    ) -> None:
        self.name = name
        self.format = format_name
        self.classes = classes
        self.problems = problems
        self._splits = splits
        self.train, self.val = self._choose(train_split, val_split)
        self._report_untrained_classes()

    @property
    def split_sizes(self) -> dict[str, int]:
        """Photos in each of the data's own splits, and in `all`."""
        return {name: len(examples) for name, examples in self._splits.items()}

    def split(self, name: str) -> Split:
        """One of the data's own splits, `all`, or several joined, as in `train+val`.

        Where the data has no `train` or `val`, those names give the two sides of the held-out division.
        """
        if canonical(name) not in self._splits and canonical(name) in ("train", "val"):
            side = self.train if canonical(name) == "train" else self.val
            return Split(side.examples, self.classes, side.name)
        return Split(self._examples(name), self.classes, name)

    def describe_splits(self) -> str:
        return (
            f"Training on {len(self.train):,} photos ({self.train.name}), "
            f"validating on {len(self.val):,} ({self.val.name})."
        )

    def _examples(self, name: str) -> list[Example]:
        parts = [canonical(part) for part in name.split("+")]
        if "trainval" in parts and "trainval" not in self._splits and {"train", "val"} <= set(self._splits):
            parts = ["train", "val", *(part for part in parts if part != "trainval")]
        if not set(parts) <= set(self._splits):
            raise UserError(f"{self.name} has no split {name!r}; choose from {', '.join(self._splits)}.")
        return list(dict.fromkeys(example for part in parts for example in self._splits[part]))

    def _choose(self, train_name: str | None, val_name: str | None) -> tuple[Split, Split]:
        val = self._examples(val_name) if val_name else self._splits.get("val", [])
        if train_name:
            train = self._examples(train_name)
            if not val_name and canonical(train_name) != "train" and not set(val).isdisjoint(train):
                val = []
        else:
            train_name, train = self._default_training(val)
        if not val_name and set(train) <= set(val):
            val = []
        if val:
            val_name = val_name or "val"
        else:
            train, val = hold_out(train)
            val_name = f"held out of {train_name}"
        train = self._without_copies(train, val)
        return Split(train, self.classes, train_name, training=True), Split(val, self.classes, val_name)

    def _default_training(self, val: list[Example]) -> tuple[str, list[Example]]:
        if "train" in self._splits and (val or "trainval" not in self._splits):
            return "train", self._splits["train"]
        name = "trainval" if "trainval" in self._splits else "all"
        taken = {*val, *self._splits.get("test", ())}
        rest = [example for example in self._splits[name] if example not in taken]
        if rest and len(rest) < len(self._splits[name]):
            return f"the rest of {name}", rest
        return name, self._splits[name]

    def _without_copies(self, train: list[Example], val: list[Example]) -> list[Example]:
        """A photo on both sides would flatter the score, so it is only validated on."""
        by_content = defaultdict(list)
        for example in val:
            by_content[example.fingerprint].append(example)
        copies = {e: by_content[e.fingerprint][0] for e in train if e.fingerprint in by_content}
        kept = [example for example in train if example not in copies]
        outcome = "left out of training" if kept else "so scores will be too high"
        for example, twin in copies.items():
            detail = "" if twin is example else f"the same as {twin.photo}"
            self.problems.add(f"Photo in both training and validation, {outcome}", example.photo, detail)
        return kept or train

    def _report_untrained_classes(self) -> None:
        seen = {label for e in self.train.examples for label in e.labels[~e.ignored].tolist()}
        for example in self.val.examples:
            for label in sorted(set(example.labels[~example.ignored].tolist()) - seen):
                seen.add(label)
                kind = "Class in validation that training lacks, so it cannot be learnt"
                self.problems.add(kind, example.photo, repr(self.classes[label]))


@contextmanager
def _collector_paused() -> Iterator[None]:
    """The cycle collector would walk millions of boxes again and again, and find nothing to free."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@_collector_paused()
def load_dataset(
    path_or_paths: Paths,
    *,
    images: Paths | None = None,
    train_split: str | None = None,
    val_split: str | None = None,
    classes: Sequence[str] | None = None,
) -> Dataset:
    """Reads and checks labelled photos in any known format. Several paths are joined, split by split.

    `images` is where the photos are, for labels that came without them. `classes` is a model's list:
    its ids are kept, matched by name, and new names are added after them.
    """
    paths = _as_list(path_or_paths)
    folders = [Path(folder).expanduser().resolve() for folder in _as_list(images or [])]
    for folder in folders:
        if not folder.is_dir():
            raise UserError(f"{folder} is not a folder; give --images the folder that holds the photos.")
    if not paths:
        raise UserError("No data was named; give the folder that holds your photos and labels.")
    paths = list(dict.fromkeys(part for path in paths for part in _joined(path)))
    readings = [read_path(path, folders) for path in paths]
    if len(paths) > 1:  # so that one path's split can be named, as in VOC2007/test
        for path, reading in zip(paths, readings, strict=True):
            for entry in reading.photos:
                if entry.splits:
                    entry.splits += tuple(canonical(f"{Path(path).name}/{name}") for name in entry.splits)
    problems = Problems(problem for reading in readings for problem in reading.problems)
    checked = [entry for reading in readings for entry in reading.photos]
    declared = [name for reading in readings for name in reading.declared_classes]
    names, splits = build_examples(checked, declared, classes or (), problems)
    if not names:
        raise UserError(f"{' and '.join(paths)} has photos but not one box; label some objects first.")
    format_name = " and ".join(dict.fromkeys(reading.format for reading in readings))
    return Dataset(" and ".join(paths), format_name, names, splits, problems, train_split, val_split)


def _joined(path: str) -> list[str]:
    """`tfds:voc/2007+voc/2012` is two data sets."""
    if not path.startswith("tfds:"):
        return [path]
    return [f"tfds:{name.removeprefix('tfds:')}" for name in path.split("+")]


def _as_list(paths: Paths) -> list[str]:
    return [os.fspath(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]

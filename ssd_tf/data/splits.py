"""Split names, and the choice of validation photos where a data set has none."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache

from ssd_tf.data.photos import stable_hash
from ssd_tf.data.records import Example

HELD_OUT_SHARE = 0.1
MAX_HELD_OUT = 500

_NAMES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "eval"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
    "trainval": "trainval",
}
_PLAIN_WORDS = frozenset(
    "annotation annot coco data dataset image img json label obj photo set split voc xml yolo".split()  # noqa: SIM905
)


def canonical(name: str) -> str:
    """One spelling for each split: `Valid` and `val2017` are both `val`."""
    prefix, slash, last = name.strip().casefold().rpartition("/")
    return prefix + slash + _NAMES.get(re.sub(r"\d{4}$", "", last), last)


def split_in_names(names: Sequence[str]) -> str | None:
    """The split that the innermost of these file and folder names speaks of, if any does."""
    return next(filter(None, map(_split_in_name, reversed(names))), None)


def split_of_folders(names: Sequence[str]) -> str | None:
    """The same, but only for plain names: `valid` and `obj_train_data`, not `test tubes`."""
    return split_in_names([name for name in names if _is_plain(name)])


@lru_cache(maxsize=1024)
def _is_plain(name: str) -> bool:
    return all(word in _NAMES or word.removesuffix("s") in _PLAIN_WORDS for word in _words(name))


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", name.casefold())


@lru_cache(maxsize=1024)
def _split_in_name(name: str) -> str | None:
    found = {_NAMES[word] for word in _words(name) if word in _NAMES}
    if found == {"train", "val"}:
        return "trainval"
    return found.pop() if len(found) == 1 else None


def hold_out(examples: Sequence[Example]) -> tuple[list[Example], list[Example]]:
    """Divides photos into (training, validation) by their content.

    A photo's side does not depend on its name or on the order, so adding photos never moves one that
    was trained on into validation, and copies stay together.
    """
    groups = defaultdict(list)
    for example in examples:
        groups[_lot(example)].append(example)
    if len(groups) == 1:
        return list(examples[1:] or examples), list(examples[:1])
    held: set[Example] = set()
    for lot in sorted(groups)[:-1]:
        if held and (lot >= HELD_OUT_SHARE * 2**64 or len(held) >= MAX_HELD_OUT):
            break
        held.update(groups[lot])
    return [e for e in examples if e not in held], [e for e in examples if e in held]


def _lot(example: Example) -> int:
    # Roboflow names the augmented copies of one photo NAME.rf.HASH.jpg.
    original, is_copy, _ = example.name.partition(".rf.")
    return stable_hash(original.encode(errors="replace")) if is_copy else example.fingerprint

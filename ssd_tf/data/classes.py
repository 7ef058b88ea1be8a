"""One class list for a whole data set, in which names decide."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path

from ssd_tf.data.problems import Problems


def tidy(name: str) -> str:
    return unicodedata.normalize("NFC", name.strip())


@lru_cache(maxsize=65536)
def class_key(name: str) -> str:
    """Equal for spellings of one class: `Dog`, `dog ` and `dog`."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def choose_classes(
    uses: Counter[str],
    first_file: dict[str, Path],
    declared: Iterable[str],
    known: Sequence[str],
    problems: Problems,
) -> list[str]:
    """A model's `known` classes, then used ones in the labels' `declared` order, then the rest by name."""
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    for name, count in uses.items():
        spellings[class_key(name)][tidy(name)] += count
    chosen = {key: min(counts, key=lambda name: (-counts[name], name)) for key, counts in spellings.items()}
    for name in uses:
        if tidy(name) != (usual := chosen[class_key(name)]):
            detail = f"{name!r} is read as {usual!r}"
            problems.add("Class spelt in several ways, merged", first_file[name], detail)
    known_keys = set(map(class_key, known))
    order = dict.fromkeys([*map(class_key, declared), *sorted(chosen)])
    return [*known, *(chosen[key] for key in order if key in chosen and key not in known_keys)]

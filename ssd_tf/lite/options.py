"""What the `camera` and `predict` commands share: checked options, and notes on standard error."""

import logging
import re
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches

from ssd_tf.errors import UserError


def positive_int(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"{text!r} is not a whole number from 1 up")
    return int(text)


def score(text: str) -> float:
    if not 0 <= float(text) <= 1:
        raise ArgumentTypeError(f"{text!r} is not a score from 0 to 1, such as 0.5")
    return float(text)


def resolution(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"([1-9]\d{1,4})x([1-9]\d{1,4})", text)
    if not match:
        raise ArgumentTypeError(f"{text!r} is not a width and height such as 1280x720")
    return int(match[1]), int(match[2])


def add_result_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--threshold", type=score, default=0.5, metavar="T", help="the lowest score shown (default: 0.5)"
    )
    parser.add_argument("--classes", nargs="+", default=[], metavar="NAME", help="show only these classes")
    parser.add_argument("--json", action="store_true", help="print one line of JSON for each frame or photo")


def chosen_classes(wanted: Sequence[str], classes: Sequence[str]) -> set[str]:
    """The model's spellings of the names given to --classes, which may also be joined by commas."""
    chosen: set[str] = set()
    for entry in wanted:
        for name in [entry] if entry in classes else filter(None, map(str.strip, entry.split(","))):
            matches = {known for known in classes if known.casefold() == name.casefold()}
            if not classes and name.isdecimal():  # A model without names labels its classes by number.
                matches = {name}
            if not matches:
                close = get_close_matches(name, classes, n=1)
                names = ", ".join(dict.fromkeys(classes)) or "the class numbers"
                cure = f"did you mean {close[0]!r}?" if close else f"choose from {names}."
                raise UserError(f"the model has no class {name!r} for --classes; {cure}")
            chosen |= matches
    return chosen


@contextmanager
def notes_on_stderr() -> Iterator[None]:
    """Shows what this package logs, leaving standard output to the results."""
    logger, handler = logging.getLogger("ssd_tf.lite"), logging.StreamHandler()
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False  # TensorFlow gives the root logger a handler, which would repeat each line.
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(logging.NOTSET)
        logger.propagate = True

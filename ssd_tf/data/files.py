"""Label files into text, JSON, XML, YAML and numbers, within limits and with errors that name the file."""

import json
import math
import re
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

import yaml
from defusedxml import DefusedXmlException, ElementTree

from ssd_tf.errors import UserError

MAX_LABEL_BYTES = 2**30
MAX_YAML_BYTES = 2**20


def read_bytes(path: Path, limit: int = MAX_LABEL_BYTES) -> bytes:
    try:
        if path.stat().st_size > limit:
            raise UserError(
                f"{path} is over the limit of {limit // 2**20:,} MB; split it into several files."
            )
        return path.read_bytes()
    except OSError as error:
        raise UserError(
            f"{path} cannot be read ({error.strerror}); check its path and permissions."
        ) from None


def read_head(path: Path) -> bytes:
    """The start of a file, enough to tell what kind it is."""
    try:
        with path.open("rb") as stream:
            return stream.read(16384).replace(b"\0", b"")  # so that UTF-16 is told too
    except OSError as error:
        raise UserError(
            f"{path} cannot be read ({error.strerror}); check its path and permissions."
        ) from None


def read_text(path: Path, limit: int = MAX_LABEL_BYTES) -> str:
    try:
        return read_bytes(path, limit).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text; save it again as UTF-8.") from None


def read_lines(path: Path) -> list[str]:
    """The lines that hold something, trimmed."""
    return [line.strip() for line in read_text(path).splitlines() if line.strip()]


def read_json(path: Path, object_hook: Callable[[dict[str, Any]], Any] | None = None) -> Any:
    try:
        return json.loads(read_bytes(path), object_hook=object_hook)
    except RecursionError:
        raise UserError(f"{path} is nested too deeply to be labels; export it again.") from None
    except ValueError as error:
        raise UserError(f"{path} is not valid JSON ({error}); mend it or export it again.") from None


def read_xml(path: Path) -> Element:
    try:
        return ElementTree.fromstring(read_bytes(path).lstrip())
    except DefusedXmlException:
        raise UserError(
            f"{path} declares XML entities, which are never expanded; remove its DOCTYPE."
        ) from None
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise UserError(f"{path} is not valid XML ({error}); mend it or save it again as UTF-8.") from None


def read_yaml(path: Path) -> Any:
    """Every value stays text, so a class called `no` or `007` keeps its name, and no tag is run."""
    try:
        return yaml.load(read_bytes(path, MAX_YAML_BYTES), yaml.BaseLoader)
    except RecursionError:
        raise UserError(f"{path} is nested too deeply to describe a data set; write it again.") from None
    except yaml.YAMLError as error:
        raise UserError(f"{path} is not valid YAML ({' '.join(str(error).split())}); mend it.") from None


def number(value: Any) -> float:
    """A number, with a decimal point or comma. Anything else is NaN, which the checks report."""
    try:
        return float(value)
    except ValueError:
        plain = unicodedata.normalize("NFKC", value).replace(",", ".")
        plain = re.sub(r"(?<=\d) (?=\d{3})", "", plain)  # 1 200
        return number(plain) if plain != value else math.nan
    except (TypeError, OverflowError):
        return math.nan


def flag(value: Any) -> bool:
    return bool(value) and (number(value) > 0 or str(value).strip().lower() in ("true", "yes"))


def stated_size(width: Any, height: Any) -> tuple[float, float] | None:
    size = number(width), number(height)
    return size if 0 < size[0] < math.inf and 0 < size[1] < math.inf else None


@contextmanager
def expecting(kind: str, path: Path) -> Iterator[None]:
    """Turns a missing or mistyped field inside the block into a sentence."""
    try:
        yield
    except (KeyError, TypeError, ValueError, AttributeError, IndexError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise UserError(f"{path} is not laid out as {kind} ({cause}); mend it or export it again.") from None

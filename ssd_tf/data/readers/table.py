"""CSV with a row a box, read by header name: the TF Object Detection API's columns, or Open Images'."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from ssd_tf.data.drafts import Box, Draft, Units
from ssd_tf.data.files import flag, number, read_head, read_text, stated_size
from ssd_tf.data.source import Source
from ssd_tf.errors import UserError

NAME = "CSV"
_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_REQUIRED = ("photo", "class", *_CORNERS)
# Each column's headers, best first, in lower case and without punctuation.
_HEADERS = {
    "photo": ("filename", "imagename", "imagepath", "image", "file", "path", "imageid"),
    "class": ("classname", "labelname", "class", "label", "category", "name"),
    "xmin": ("xmin", "x1"),
    "ymin": ("ymin", "y1"),
    "xmax": ("xmax", "x2"),
    "ymax": ("ymax", "y2"),
    "width": ("imagewidth", "width"),
    "height": ("imageheight", "height"),
    "difficult": ("difficult",),
    "crowd": ("isgroupof", "iscrowd"),
    "split": ("split", "subset"),
}
_MAY_BE_THOUSANDS = re.compile(r"[1-9]\d?[.,]\d{3}")


class _Layout(NamedTuple):
    delimiter: str
    header_row: int
    width: int
    columns: dict[str, int]


def find(source: Source) -> list[Path]:
    tables = source.candidates(".csv", ".tsv")
    return [f for f in tables if source.is_file or re.search(rb"(?i)x.?min|\bx1\b", read_head(f))]


def read(source: Source, files: list[Path]) -> Iterator[Draft]:
    # Open Images labels are ids such as /m/01g317, which a second table turns into names.
    tables = [file for file in source.files(".csv") if "class-descriptions" in file.name]
    names = {row[0]: row[1] for file in tables for row in _rows(file, read_text(file), ",") if len(row) > 1}
    for file in files:
        yield from _read_file(source, file, names)


def _rows(file: Path, text: str, delimiter: str) -> Iterator[list[str]]:
    try:
        yield from csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    except csv.Error as error:
        raise UserError(f"{file} is not valid CSV ({error}); look for an unclosed quote.") from None


def _layout(file: Path, text: str) -> _Layout:
    """Finds the header, which may come after a title."""
    missing = list(_REQUIRED)
    for delimiter in ",;\t|":
        for index, row in enumerate(islice(_rows(file, text[:65536], delimiter), 20)):
            cells = [re.sub(r"[\W_]", "", cell.casefold()) for cell in row]
            found = {column: [h for h in headers if h in cells] for column, headers in _HEADERS.items()}
            columns = {column: cells.index(headers[0]) for column, headers in found.items() if headers}
            missing = min(missing, [column for column in _REQUIRED if column not in columns], key=len)
            if not missing:
                if twice := [found[c][0] for c in _REQUIRED if cells.count(found[c][0]) > 1]:
                    raise UserError(f"{file} has two columns called {twice[0]}; remove one.")
                return _Layout(delimiter, index, len(row), columns)
    raise UserError(
        f"{file} has no {_HEADERS[missing[0]][0].replace('classname', 'class')} column; give it a header "
        "with filename, class, xmin, ymin, xmax and ymax."
    )


def _read_file(source: Source, file: Path, names: dict[str, str]) -> Iterator[Draft]:
    text = read_text(file)
    layout = _layout(file, text)
    drafts: dict[str, Draft] = {}
    marks: dict[str, str | None] = {}
    header: list[str] = []
    for index, row in islice(enumerate(_rows(file, text, layout.delimiter)), layout.header_row, None):
        header = header or row
        if row == header or not "".join(row).strip():
            continue
        cells = {column: row[at].strip() if at < len(row) else "" for column, at in layout.columns.items()}
        if not cells["photo"] or len(row) == 1:
            source.problems.add("Row that gives no photo and box, left out", file, f"row {index + 1}")
            continue
        if any(row[layout.width :]) or "\n" in cells["photo"] + cells["class"]:
            raise UserError(
                f"{file} has cells that do not fit its header in row {index + 1}; "
                f"put one pair of quotes around each value that holds a {layout.delimiter!r}."
            )
        if cells["photo"] not in drafts:
            size = stated_size(cells.get("width"), cells.get("height"))
            splits = (cells["split"],) if cells.get("split") else None
            drafts[cells["photo"]] = Draft(file, (cells["photo"],), size=size, splits=splits)
        corners = [cells[corner] for corner in _CORNERS]
        if any(corners):  # a row without them is a photo with no objects
            _note_marks(marks, corners, index)
            x1, y1, x2, y2 = map(number, corners)
            name = names.get(cells["class"], cells["class"])
            box = Box(name, x1, y1, x2, y2, flag(cells.get("difficult")), flag(cells.get("crowd")))
            drafts[cells["photo"]].boxes.append(box)
    within_one = [box.x2 <= 1 and box.y2 <= 1 for draft in drafts.values() for box in draft.boxes]
    units = Units.FRACTIONS if 2 * sum(within_one) > len(within_one) else Units.PIXELS
    if units is Units.PIXELS and (doubt := next(filter(None, marks.values()), None)):
        raise UserError(
            f"{file} has {doubt}, which could be a decimal or thousands; "
            "save it without thousands separators, or with other than three decimals."
        )
    for draft in drafts.values():
        draft.units = units
        yield draft


def _note_marks(marks: dict[str, str | None], values: list[str], index: int) -> None:
    """Keeps a value like 1,234 for each of `.` and `,`, until another shows it to be a decimal mark."""
    for value in values:
        for mark in ".,":
            if mark in value and marks.get(mark, "") is not None:
                doubtful = _MAY_BE_THOUSANDS.fullmatch(value)
                marks[mark] = (marks.get(mark) or f"{value} in row {index + 1}") if doubtful else None

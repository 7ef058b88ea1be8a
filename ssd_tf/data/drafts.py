"""What a reader hands on: one photo's labels as the file states them, not yet checked."""

from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

from ssd_tf.data.photos import EmbeddedPhoto


class Units(Enum):
    PIXELS = auto()
    VOC_PIXELS = auto()  # counted from 1, both ends included
    FRACTIONS = auto()  # of the width and height


class Frame(Enum):
    """What the labelling tool is known to draw on, where EXIF turns a photo."""

    UNKNOWN = auto()
    UPRIGHT = auto()  # whatever size it states
    AS_STATED = auto()  # the picture whose size it states


class Box(NamedTuple):
    name: str
    x1: float
    y1: float
    x2: float
    y2: float
    difficult: bool = False
    crowd: bool = False
    fractions: bool = False  # this box is in fractions, whatever the draft's units

    def as_fractions(self, width: float, height: float) -> "Box":
        corners = self.x1 / width, self.y1 / height, self.x2 / width, self.y2 / height
        return Box(self.name, *corners, self.difficult, self.crowd, fractions=True)


@dataclass(slots=True)
class Draft:
    file: Path  # the label file
    photo_names: tuple[str, ...]  # what the photo may be called, best guess first
    boxes: list[Box] = field(default_factory=list)
    units: Units = Units.PIXELS
    size: tuple[float, float] | None = None  # the width and height that the labels state
    splits: tuple[str, ...] | None = None  # None: as the file and folder names say
    embedded: EmbeddedPhoto | None = None  # used if no file has one of the names
    own_file: bool = False  # the label file is for this photo alone, and is named after it
    frame: Frame = Frame.UNKNOWN
    skipped_shapes: bool = False  # it has objects that are points or lines

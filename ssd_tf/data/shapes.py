"""The upright boxes around polygons, turned rectangles and ellipses. Angles are degrees, clockwise."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

from ssd_tf.data.files import number

Corners = tuple[float, float, float, float]
UNREADABLE: Corners = (math.nan,) * 4


def around_points(points: Iterable[Sequence[Any]]) -> Corners:
    pairs = [(number(x), number(y)) for x, y in points]
    if not pairs or any(math.isnan(x + y) for x, y in pairs):
        return UNREADABLE
    xs, ys = zip(*pairs, strict=True)
    return min(xs), min(ys), max(xs), max(ys)


def around_flat(values: Sequence[Any]) -> Corners:
    """For points written as x, y, x, y..."""
    return UNREADABLE if len(values) % 2 else around_points(zip(values[::2], values[1::2], strict=True))


def around_rectangle(corners: Corners, angle: float, pivot: tuple[float, float]) -> Corners:
    if not angle:
        return corners
    x1, y1, x2, y2 = corners
    turn, centre = _turn(angle), complex(*pivot)
    points = [(complex(x, y) - centre) * turn + centre for x in (x1, x2) for y in (y1, y2)]
    return around_points((point.real, point.imag) for point in points)


def around_ellipse(x: float, y: float, radius_x: float, radius_y: float, angle: float = 0) -> Corners:
    turn = _turn(angle)
    across = math.hypot(radius_x * turn.real, radius_y * turn.imag)
    down = math.hypot(radius_x * turn.imag, radius_y * turn.real)
    return x - across, y - down, x + across, y + down


def _turn(angle: float) -> complex:
    radians = math.radians(angle % 360)
    return complex(math.cos(radians), math.sin(radians))

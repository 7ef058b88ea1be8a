"""Label Studio's own JSON and JSON-MIN. Coordinates are percentages of the upright photo."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ssd_tf.data.drafts import Box, Draft, Frame, Units
from ssd_tf.data.files import expecting, flag, number, read_json, stated_size
from ssd_tf.data.finder import without_suffix
from ssd_tf.data.shapes import Corners, around_ellipse, around_points, around_rectangle
from ssd_tf.data.source import Source

NAME = "Label Studio JSON"
_SIGNS = rb'"(rectanglelabels|polygonlabels|file_upload|completed_by|lead_time)"\s*:'
_TASK_LIST = rb'\A\W*\[\s*\{(?s:.*)"(annotations|completions)"\s*:\s*\['


def find(source: Source) -> list[Path]:
    return list(source.matching(".json", _SIGNS + b"|" + _TASK_LIST))


def read(source: Source, files: list[Path]) -> Iterator[Draft]:
    for file in files:
        tasks = read_json(file)
        with expecting(NAME, file):
            for task in tasks if isinstance(tasks, list) else [tasks]:
                name = _photo_name(task.get("data", task))
                draft = Draft(file, (name,), units=Units.FRACTIONS, frame=Frame.UPRIGHT)
                regions = _regions(source, draft, task) if "data" in task else _minimal_regions(task)
                if regions is None:
                    source.problems.add("Task that was skipped or not yet labelled, left out", file, name)
                    continue
                for region in regions:
                    _add(source, draft, region)
                yield draft


def _photo_name(data: dict[str, Any]) -> str:
    if isinstance(data.get("image"), str):
        return data["image"]
    for value in data.values():
        if isinstance(value, str) and any(without_suffix(part) != part for part in value.split("?")):
            return value
    raise ValueError("a task does not name one photo")


def _regions(source: Source, draft: Draft, task: dict[str, Any]) -> list[dict[str, Any]] | None:
    """The regions of a task's annotation, laid out as in JSON-MIN; None if it has no annotation."""
    done = [
        a for a in task.get("annotations", task.get("completions", ())) if not flag(a.get("was_cancelled"))
    ]
    if not done:
        return None
    if len(done) > 1:
        kind = "Task labelled several times, its ground truth or else its newest labels used"
        source.problems.add(kind, draft.file, draft.photo_names[0])
    chosen = max(reversed(done), key=lambda a: (flag(a.get("ground_truth")), str(a.get("updated_at", ""))))
    regions: dict[Any, dict[str, Any]] = {}
    for index, result in enumerate(chosen["result"]):
        # A <Rectangle> and its <Labels> are two results with one id.
        region = regions.setdefault(result.get("id") or index, {})
        if any(key.endswith("labels") and key in region for key in result.get("value", ())):
            region = regions.setdefault(index, {})
        region.update(result.get("value", {}))
        region.update({key: result[key] for key in ("original_width", "original_height") if key in result})
    return list(regions.values())


def _minimal_regions(task: dict[str, Any]) -> list[dict[str, Any]] | None:
    lists = [value for value in task.values() if isinstance(value, list)]
    regions = [region for values in lists for region in values if isinstance(region, dict)]
    return regions if regions or task.get("annotation_id") else None


def _add(source: Source, draft: Draft, region: dict[str, Any]) -> None:
    labels = [str(label) for key, value in region.items() if key.endswith("labels") for label in value]
    size = stated_size(region.get("original_width"), region.get("original_height"))
    draft.size = size or draft.size
    width, height = size or (100, 100)
    if corners := _corners(region, width / 100, height / 100):
        draft.boxes += [Box(label, *corners).as_fractions(width, height) for label in labels or [""]]
    elif labels:
        source.skip_shape(draft, "point or brush", labels[0])


def _corners(region: dict[str, Any], across: float, down: float) -> Corners | None:
    """In pixels, because rotation does not commute with percentages of unequal sides."""
    if "points" in region:
        return around_points((number(x) * across, number(y) * down) for x, y in region["points"])
    x, y, angle = number(region.get("x")) * across, number(region.get("y")) * down, region.get("rotation")
    if "radiusX" in region:
        radii = number(region["radiusX"]) * across, number(region["radiusY"]) * down
        return around_ellipse(x, y, *radii, number(angle or 0))
    if "height" in region:
        corners = x, y, x + number(region["width"]) * across, y + number(region["height"]) * down
        return around_rectangle(corners, number(angle or 0), pivot=(x, y))
    return None

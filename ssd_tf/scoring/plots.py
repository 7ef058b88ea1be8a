"""Pictures of an evaluation: precision against recall, the confusion matrix, and the worst photos."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from ssd_tf.atomic import replacing
from ssd_tf.data.tiles import TILE, detections_tile, draw_tile, object_marks, tile_sheet
from ssd_tf.scoring.mistakes import Mistakes
from ssd_tf.scoring.scores import Scores

MAX_CURVES = 20
WORST = 8


def plot_curves(scores: Scores, path: Path) -> None:
    """With many classes, draws the weakest ones."""
    figure = Figure(figsize=(8, 5), layout="constrained")
    axes = figure.subplots()
    names = sorted(scores.per_class, key=lambda name: -scores.per_class[name])[-MAX_CURVES:]
    lines = []
    for index, name in enumerate(names):
        recall, precision = scores.curves[name]
        points = np.r_[0, recall, recall[-1:]], np.r_[precision[:1], precision, 0]
        lines += axes.step(*points, where="pre", linestyle="-" if index < 10 else "--")
    title = f"AP50 {scores.ap50:.1f}"
    if len(names) < len(scores.per_class):
        title += f" (the weakest {len(names)} of {len(scores.per_class)} classes)"
    axes.set(xlabel="Recall", ylabel="Precision", xlim=(0, 1), ylim=(0, 1.02), title=title)
    axes.grid(alpha=0.3)
    labels = [f"{scores.per_class[name]:.1f}  {name}" for name in names]
    for text in figure.legend(lines, labels, loc="outside right upper", fontsize="small").get_texts():
        text.set_parse_math(False)  # a class may be called $5
    _save(figure, path)


def plot_confusion(mistakes: Mistakes, classes: Sequence[str], path: Path) -> None:
    counts = mistakes.confusion
    side = min(3.5 + 0.35 * len(counts), 30)
    figure = Figure(figsize=(side, side), layout="constrained")
    axes = figure.subplots()
    shares = counts / np.maximum(counts.sum(1, keepdims=True), 1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    axes.set_xticks(range(len(counts)), [*classes, "(missed)"], rotation=90, parse_math=False)
    axes.set_yticks(range(len(counts)), [*classes, "(nothing)"], parse_math=False)
    axes.set(xlabel="Detected as", ylabel="Labelled as")
    for row, column in zip(*counts.nonzero(), strict=True):
        colour = "white" if shares[row, column] > 0.6 else "black"
        axes.text(column, row, counts[row, column], ha="center", va="center", color=colour, fontsize="small")
    _save(figure, path)


def draw_mistakes(mistakes: Mistakes, classes: Sequence[str], path: Path) -> None:
    """The photos with the most misses, then those with the most confident false alarms."""
    tiles = []
    for photo in sorted((p for p in mistakes.photos if len(p.missed)), key=lambda p: -len(p.missed))[:WORST]:
        example, missed = photo.example, photo.missed
        marks = object_marks(example.boxes[missed], example.labels[missed], example.ignored[missed], classes)
        tiles.append(draw_tile(example.load((TILE, TILE)), marks, f"Missed in {example.name}"))
    alarmed = [photo for photo in mistakes.photos if len(photo.false_alarms)]
    for photo in sorted(alarmed, key=lambda p: -p.false_alarms.confidence[0])[:WORST]:
        tiles.append(
            detections_tile(photo.example, photo.false_alarms, f"False alarms in {photo.example.name}")
        )
    with replacing(path) as draft:
        tile_sheet(tiles or [draw_tile(np.zeros((1, TILE, 3), np.uint8), [], "No mistakes")]).save(
            draft, quality=90
        )


def _save(figure: Figure, path: Path) -> None:
    with replacing(path) as draft:
        figure.savefig(draft, dpi=120)

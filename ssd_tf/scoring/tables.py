"""An evaluation as text. Names come last in a row, since their width on a terminal is unknown."""

from collections.abc import Sequence

import numpy as np

from ssd_tf.data.records import Split
from ssd_tf.scoring.mistakes import Mistakes
from ssd_tf.scoring.scores import Scores


def score_table(scores: Scores, split: Split) -> str:
    lines = [
        f"{len(split):,} photos ({split.name}), {sum(scores.objects.values()):,} objects\n",
        f"{'AP50':>6}{'AP':>7}{'objects':>9}  class",
        *(
            f"{ap50:>6.1f}{scores.per_class_coco[name]:>7.1f}{scores.objects[name]:>9,}  {name}"
            for name, ap50 in scores.per_class.items()
        ),
        f"\nVOC   AP50 {scores.ap50:.2f} (every point), {scores.ap50_11point:.2f} (11 points)",
        f"COCO  AP {scores.ap:.2f} (IoU 0.5 to 0.95), {scores.coco_ap50:.2f} (IoU 0.5)",
    ]
    return "\n".join(lines)


def mistake_table(mistakes: Mistakes, classes: Sequence[str], threshold: float) -> str:
    counts = mistakes.confusion
    lines = [
        f"At threshold {threshold:g}:",
        f"{'found':>6}{'missed':>8}{'confused':>10}{'false alarms':>14}  class",
    ]
    for label, name in enumerate(classes):
        others = np.where(np.arange(len(classes)) == label, 0, counts[label, :-1])
        note = f" (mostly taken for {classes[int(others.argmax())]})" if others.any() else ""
        row = f"{counts[label, label]:>6,}{counts[label, -1]:>8,}{others.sum():>10,}{counts[-1, label]:>14,}"
        lines.append(f"{row}  {name}{note}")
    if (rate := mistakes.false_alarms_per_empty_photo) is not None:
        lines.append(f"False alarms per photo with no objects: {rate:.2f}")
    return "\n".join(lines)


def comparison_table(old: Scores, new: Scores, regressions: Sequence[str]) -> str:
    rows = [
        (old.per_class[name], ap50, name + "  <- regression" * (name in regressions))
        for name, ap50 in new.per_class.items()
    ]
    lines = [
        f"{before:>8.1f}{after:>7.1f}{after - before:>+8.1f}  {name}"
        for before, after, name in [*rows, (old.ap50, new.ap50, "(mean)")]
    ]
    return "\n".join([f"{'baseline':>8}{'AP50':>7}{'change':>8}  class", *lines])

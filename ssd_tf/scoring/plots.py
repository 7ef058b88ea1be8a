"""Precision against recall, a curve a class."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from ssd_tf.errors import UserError
from ssd_tf.scoring.scores import Scores

MAX_CURVES = 20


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
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        figure.savefig(path, dpi=120)
    except (OSError, ValueError) as error:
        raise UserError(f"{path} cannot be written ({error}); give a .png path that you can write.") from None

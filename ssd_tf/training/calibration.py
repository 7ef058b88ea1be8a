"""Rescales a model's scores so that 0.5, where apps cut, is also the best place to cut."""

import numpy as np

from ssd_tf.model.ssd import SSD
from ssd_tf.scoring import Matches

# Cuts from a score of about 0.1 to 0.9, as logits.
_CUTS = np.linspace(-2.2, 2.2, 89)
_SCALES = np.linspace(1, 2, 11)
# F1 is flat near its peak, so the middle of the plateau is steadier than the peak itself.
_PLATEAU = 0.01
_LEAST_F1 = 0.1


def fit_calibration(matches: Matches) -> tuple[float, float]:
    """The scale and bias for logits that move the best F1 to 0.5, and fit the hit rates around it."""
    confidence = matches.confidence.clip(1e-6, 1 - 1e-6)
    logits, right = np.log(confidence / (1 - confidence)), matches.true_positive
    kept = np.searchsorted(-logits, -_CUTS, side="right")
    f1 = 2 * np.append(0, np.cumsum(right))[kept] / np.maximum(kept + matches.object_count, 1)
    if f1.max() < _LEAST_F1:
        return 1.0, 0.0
    cut = _CUTS[f1 >= f1.max() - _PLATEAU].mean()
    margins = np.where(right, logits - cut, cut - logits)
    scale = min(_SCALES, key=lambda scale: np.logaddexp(0, -scale * margins).sum())
    return float(scale), float(-scale * cut)


def calibrate(model: SSD, matches: Matches) -> None:
    """Folds the calibration into the weights, so that every export of the model shares it."""
    if model.config.loss.background:
        return  # A softmax has no one logit a score; the paper's models keep theirs as trained.
    scale, bias = fit_calibration(matches)
    for block in model.blocks("logits"):
        values = block.values()
        block.assign(kernel=scale * values["kernel"], bias=scale * values["bias"] + bias)

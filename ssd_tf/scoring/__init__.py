"""Average precision, for Keras and TFLite models alike."""

from ssd_tf.scoring.matching import Matches, match_detections
from ssd_tf.scoring.scores import Scores, score

__all__ = ["Matches", "Scores", "match_detections", "score"]

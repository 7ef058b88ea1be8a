import numpy as np
import pytest

from ssd_tf import SSD, UserError, load_config, load_dataset
from ssd_tf.training.explain import draw_matches, draw_negatives, draw_priors


def test_the_pictures_show_priors_where_they_are(shapes):
    data = load_dataset(shapes)
    model, example = SSD(data.classes, load_config("ssdlite320")), data.val.examples[0]
    # The second map has 10 cells a side, and its square prior a side of 0.35.
    priors = np.asarray(draw_priors(model, example, 1))
    assert (priors[24, 24] == 255).all()
    assert priors[264, 264 - 84].max() == 255 > priors[264, 264 - 90].max()
    green = (np.asarray(draw_matches(model, example)) == (60, 255, 90)).all(-1).sum()
    red = (np.asarray(draw_negatives(model, example)) == (255, 70, 70)).all(-1).sum()
    assert red > green > 0
    with pytest.raises(UserError, match="mines no negatives"):
        draw_negatives(SSD(data.classes), example)

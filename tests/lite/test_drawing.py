import numpy as np
import pytest

from ssd_tf.lite.detections import Detections
from ssd_tf.lite.drawing import class_colour, draw


def drawn(label, width=400, height=300, box=(0.25, 0.5, 0.75, 0.75)):
    image = np.full((height, width, 3), 255, np.uint8)
    picture = draw(image, Detections.from_normalised([box], [0.9], [0], [label], width, height))
    assert image.min() == 255
    return picture


def text_height(picture):
    return np.ptp(np.nonzero(picture.max(axis=2) < 128)[0]) + 1


def test_the_box_is_where_it_was_found():
    picture = drawn("cat")
    assert tuple(picture[200, 100]) == tuple(picture[225, 200]) == class_colour(0)
    assert tuple(picture[200, 200]) == (255, 255, 255)


def test_letters_outside_ascii_have_their_own_shapes():
    # A font that lacks them draws the same empty box for each.
    letters = "eéèłřğệжλ"
    assert len({drawn(letter).tobytes() for letter in letters}) == len(letters)


@pytest.mark.parametrize("width, height", [(96, 64), (640, 480), (3840, 2160)])
@pytest.mark.parametrize("box", [(0, 0, 1, 1), (0.99, 0.99, 1, 1)])
def test_labels_stay_whole_and_readable_at_any_size(width, height, box):
    assert text_height(drawn("Bild", width, height, box)) >= max(7, height / 60)


def test_a_frame_smaller_than_its_label():
    assert drawn("a very long name", 8, 4).shape == (4, 8, 3)

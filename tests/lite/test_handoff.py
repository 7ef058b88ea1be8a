import time
from itertools import count

from ssd_tf.lite.handoff import DECODERS, map_ahead


def test_results_keep_their_order_when_later_ones_finish_first():
    def slow_at_first(number):
        time.sleep(0.02 * (number % 3 == 0))
        return -number

    assert list(map_ahead(slow_at_first, range(10))) == [-number for number in range(10)]


def test_only_a_few_items_are_taken_ahead():
    numbers = count()
    results = map_ahead(str, numbers)
    assert next(results) == "0"
    results.close()
    assert next(numbers) == DECODERS + 1

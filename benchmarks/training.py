"""Training photos a second on the CPU, end to end, beside torchvision's SSDLite320.

    python benchmarks/training.py DATA --torch-python PATH

PATH is a Python with torchvision, which the project does not depend on; compiling needs g++. Both sides
get the same photos and batch size, decoded beforehand, and their first steps are not timed.
"""

import argparse
import os
import pickle
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from ssd_tf.data.dataset import load_dataset
from ssd_tf.data.records import Split
from ssd_tf.models import import_tensorflow


def ours(split: Split, batch_size: int, **settings: Any) -> float:
    """The second epoch of stock `fit`, with its pipeline and augmentation."""
    import_tensorflow(batch_size)
    import keras

    from ssd_tf.model.ssd import SSD

    model, ends = SSD.from_preset(classes=split.classes, **settings), []
    model.compile()
    clock = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: ends.append(time.perf_counter()))
    model.fit(split.batches(batch_size), epochs=2, callbacks=[clock], verbose=0)
    return len(split) / (ends[1] - ends[0])


def theirs(split: Split, batch_size: int, python: str) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "batches.pickle"
        file.write_bytes(pickle.dumps((len(split.classes), list(split.numpy_batches(batch_size)))))
        script = Path(__file__).with_name("torchvision_training.py")
        # The same help from glibc's allocator that ssd-tf gives itself.
        tuned = os.environ | {
            "MALLOC_TRIM_THRESHOLD_": str(2**31),
            "MALLOC_TOP_PAD_": str(2**27),
            "MALLOC_MMAP_MAX_": "0",
        }
        lines = subprocess.check_output([python, script, file], env=tuned, text=True)
    return {name: float(speed) for speed, name in (line.split(" ", 1) for line in lines.splitlines())}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data")
    parser.add_argument("--torch-python", metavar="PATH")
    parser.add_argument("--batch-size", type=int, default=32)
    parser.add_argument("--steps", type=int, default=12)
    args = parser.parse_args()
    data = load_dataset(args.data)
    split = Split(data.train.examples[: args.steps * args.batch_size], data.classes, training=True)

    speeds = theirs(split, args.batch_size, args.torch_python) if args.torch_python else {}
    speeds["ssd-tf edge320"] = ours(split, args.batch_size)
    speeds["ssd-tf edge320, 320 px, nothing frozen"] = ours(
        split, args.batch_size, image_size=320, frozen_blocks=0, frozen_statistics=False
    )
    print("photos/s  edge320's lead")
    for name, speed in speeds.items():
        print(f"{speed:8.1f}  {speeds['ssd-tf edge320'] / speed:13.2f}x  {name}")


if __name__ == "__main__":
    main()

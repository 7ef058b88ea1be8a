"""Runs `ssd-tf train` as two workers: python workers.py KILL_AFTER_EPOCHS OUT ARGUMENT...

TensorFlow's servers listen on every interface, so start this under `unshare -rn`, where there is only
loopback. Each worker that finishes leaves a digest of its weights beside OUT. Prints the exit codes.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

WORKER = """
import hashlib, pathlib, sys
from ssd_tf.cli import main
from ssd_tf.training import trainer

def train(*arguments, real=trainer.train):
    checkpoints = real(*arguments)
    weights = b"".join(weight.tobytes() for weight in checkpoints.model.get_weights())
    pathlib.Path(sys.argv[1]).write_text(hashlib.sha256(weights).hexdigest(), encoding="utf-8")
    return checkpoints

trainer.train = train
sys.exit(main(["train", *sys.argv[2:]]))
"""


def start(index, out, arguments):
    config = {
        "cluster": {"worker": ["127.0.0.1:7001", "127.0.0.1:7002"]},
        "task": {"type": "worker", "index": index},
    }
    command = [sys.executable, "-c", WORKER, f"{out}.digest{index}", "--out", out, *arguments]
    return subprocess.Popen(command, env=os.environ | {"TF_CONFIG": json.dumps(config)}, stdout=sys.stderr)


if __name__ == "__main__":
    kill_after, out, *arguments = sys.argv[1:]
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    workers, log = [start(index, out, arguments) for index in range(2)], Path(out) / "log.csv"
    try:
        if int(kill_after):
            while workers[1].poll() is None and not (
                log.exists() and log.read_bytes().count(b"\n") > int(kill_after)
            ):
                time.sleep(0.02)
            workers[1].kill()
        print(json.dumps([worker.wait(int(os.environ.get("WORKER_SECONDS", 300))) for worker in workers]))
    finally:
        for worker in workers:
            worker.kill()

"""This process's place among several machines, from TF_CONFIG."""

import json
import os

from ssd_tf.errors import UserError


def _place() -> tuple[int, bool]:
    try:
        config = json.loads(os.environ.get("TF_CONFIG") or "{}")
        if not config:
            return 1, True
        cluster, task = config["cluster"], config["task"]
        leader = "chief" if "chief" in cluster else "worker"
        size = len(cluster.get("chief", ())) + len(cluster["worker"])
        return size, (task["type"], task["index"]) == (leader, 0)
    except (ValueError, KeyError, TypeError):
        raise UserError(
            'TF_CONFIG cannot be read; write it as {"cluster": {"worker": ["host:port", ...]}, '
            '"task": {"type": "worker", "index": 0}}.'
        ) from None


def cluster_size() -> int:
    return _place()[0]


def is_chief() -> bool:
    """Only the chief writes to the run folder."""
    return _place()[1]

"""Exports a trained model to TFLite, straight from a checkout. See --help."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from ssd_tf.cli import run_command

if __name__ == "__main__":
    raise SystemExit(run_command("export"))

"""The Coral Edge TPU, for files that were compiled for it."""

import os
import subprocess
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from ssd_tf.errors import UserError

CUSTOM_OP = b"edgetpu-custom-op"
LIBRARY = {"darwin": "libedgetpu.1.dylib", "win32": "edgetpu.dll"}.get(sys.platform, "libedgetpu.so.1")
TRIAL_TIMEOUT = 60  # seconds
NO_LIBRARY, NO_DEVICE = 10, 11

# libedgetpu is built for one runtime version, and under another it crashes the process or fails to prepare.
# Nothing tells which version that is, so a process that we can afford to lose tries it first.
TRIAL = f"""
import importlib, os, sys
runtime = importlib.import_module(sys.argv[1])
try:
    delegate = runtime.load_delegate(sys.argv[2])
except OSError:
    os._exit({NO_LIBRARY})
except ValueError:
    os._exit({NO_DEVICE})
interpreter = runtime.Interpreter(model_content=sys.stdin.buffer.read(), experimental_delegates=[delegate])
interpreter.allocate_tensors()
interpreter.invoke()
"""


def load_delegate(runtime: ModuleType, path: Path, content: bytes) -> Any:
    """The Edge TPU delegate, once it has been seen to run the model whose bytes are `content`."""
    command = [sys.executable, "-P", "-c", TRIAL, runtime.__name__, LIBRARY]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
    try:
        outcome = subprocess.run(
            command, input=content, env=environment, capture_output=True, timeout=TRIAL_TIMEOUT
        ).returncode
    except subprocess.TimeoutExpired:
        outcome = NO_DEVICE
    if outcome == 0:
        return runtime.load_delegate(LIBRARY)
    problem = {
        NO_LIBRARY: f"{LIBRARY} is not installed; install it as docs/coral.md describes",
        NO_DEVICE: "no Coral answers; plug one in and stop any other program that uses it",
    }.get(
        outcome,
        f"libedgetpu fails under this {runtime.__name__.partition('.')[0]}, as it does when their versions "
        "do not match; install the pair that docs/coral.md names",
    )
    raise UserError(f"{path} is compiled for the Edge TPU, but {problem}, or use the uncompiled file.")

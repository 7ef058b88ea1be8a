"""Opens a TFLite file in whichever runtime is installed: LiteRT, or the older tflite-runtime."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from ssd_tf.errors import UserError
from ssd_tf.lite import coral


def import_runtime(for_coral: bool = False) -> ModuleType:
    """The `interpreter` module of the installed runtime.

    With both installed that is LiteRT, except for a Coral: libedgetpu is built against tflite-runtime.
    """
    if find_spec("ai_edge_litert") and not (for_coral and find_spec("tflite_runtime")):
        return import_module("ai_edge_litert.interpreter")
    if not find_spec("tflite_runtime"):
        raise UserError("no TFLite runtime is installed; run `pip install -r edge/requirements.txt`.")
    if not np.__version__.startswith("1."):
        raise UserError(
            f'tflite-runtime crashes under NumPy {np.__version__}; run `pip install "numpy<2"`, '
            "or install ai-edge-litert in its place."
        )
    return import_module("tflite_runtime.interpreter")


@contextmanager
def native_stderr_silenced() -> Iterator[None]:
    """Hides what C++ code writes to standard error. The runtimes announce themselves with no off switch."""
    sys.stderr.flush()
    original = os.dup(2)
    with Path(os.devnull).open("wb") as nowhere:
        os.dup2(nowhere.fileno(), 2)
    try:
        yield
    finally:
        os.dup2(original, 2)
        os.close(original)


def open_interpreter(path: Path, threads: int) -> Any:
    """An interpreter for the file, with its tensors allocated."""
    try:
        content = path.read_bytes()
    except OSError as error:
        raise UserError(f"cannot read the model {path} ({error.strerror}); give a .tflite file.") from None
    if content[4:8] != b"TFL3":
        raise UserError(f"{path} is not a TFLite file; make one with `ssd-tf export --int8`.")
    for_coral = coral.CUSTOM_OP in content
    runtime = import_runtime(for_coral)
    delegates = [coral.load_delegate(runtime, path, content)] if for_coral else []
    try:
        with native_stderr_silenced():
            interpreter = runtime.Interpreter(
                model_content=content, num_threads=threads, experimental_delegates=delegates
            )
            interpreter.allocate_tensors()
    except (ValueError, RuntimeError) as error:
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise UserError(
            f"{path} is damaged or needs ops that this runtime lacks ({cause}); copy or export it again."
        ) from None
    return interpreter

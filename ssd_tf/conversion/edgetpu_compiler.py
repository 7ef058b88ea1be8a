"""Runs Coral's compiler on an int8 export, and says where its ops ended up."""

import re
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from ssd_tf.atomic import write_whole
from ssd_tf.conversion.packaging import with_labels
from ssd_tf.errors import UserError
from ssd_tf.lite.labels import packed_labels

COMPILER = "edgetpu_compiler"
_MAPPED = "Mapped to Edge TPU"
_POST_PROCESSING = ("DEQUANTIZE", "CUSTOM")  # The log's name for the detection op is CUSTOM.


class _Row(NamedTuple):
    """A line of the table in the compiler's log."""

    op: str
    times: int
    status: str


def require_compiler() -> Path:
    """Where the compiler is."""
    if found := shutil.which(COMPILER):
        return Path(found).absolute()
    raise UserError(
        f"{COMPILER} is not on the PATH; install it from https://coral.ai/docs/edgetpu/compiler "
        "(x86-64 Linux only), or export without --edgetpu and compile elsewhere, as docs/coral.md describes."
    )


def compile_for_edgetpu(path: Path) -> str:
    """Writes NAME_edgetpu.tflite beside `path`, and gives a few lines on what runs where."""
    compiler = require_compiler()
    with TemporaryDirectory() as temporary:
        # Under a name of ours, so that the compiler cannot take the user's for an option.
        source, compiled, log = (
            Path(temporary, name) for name in ("model.tflite", "model_edgetpu.tflite", "model_edgetpu.log")
        )
        try:
            shutil.copyfile(path, source)
        except OSError as error:
            raise UserError(f"cannot read {path} ({error.strerror}); give an int8 export.") from None
        status, printed = _run(compiler, source)
        if status or not compiled.is_file() or not log.is_file():
            raise UserError(
                f"{COMPILER} failed on {path} ({_cause(printed, status)}); "
                "use version 16 of it, and try a smaller --input-size."
            )
        rows = _read_log(log)
        if not any(row.status == _MAPPED for row in rows):
            raise UserError(f"{COMPILER} put no op of {path} on the Edge TPU; give it an --int8 export.")
        content = compiled.read_bytes()
        # The labels are a zip after the end of the flatbuffer, which the compiler writes anew.
        if not packed_labels(compiled) and (classes := packed_labels(path)):
            content = with_labels(content, classes)
    target = path.with_name(f"{path.stem}_edgetpu.tflite")
    write_whole(target, content)
    return "\n".join([*_summarise(rows, printed), f"Wrote {target}"])


def _run(compiler: Path, source: Path) -> tuple[int, str]:
    try:
        result = subprocess.run(
            [compiler, source.name],
            cwd=source.parent,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
    except OSError as error:
        raise UserError(f"{compiler} does not start ({error.strerror}); compile on x86-64 Linux.") from None
    return result.returncode, result.stdout.decode(errors="replace")


def _cause(printed: str, status: int) -> str:
    # "Compilation failed: CAUSE" follows vaguer ERROR lines. Otherwise the first error is the real one.
    for pattern in (r"^Compilation failed: (.+)", r"^ERROR: (.+)", r"^(.*(?:error|Invalid).*)"):
        if match := re.search(pattern, printed, re.MULTILINE):
            return match[1].partition(". ")[0].strip().rstrip(".!")
    return f"exit status {status}" if status else "it wrote no model or no log"


def _read_log(log: Path) -> list[_Row]:
    text = log.read_text(encoding="utf-8", errors="replace")
    rows = re.findall(r"^([A-Z][A-Z0-9_]+) +(\d+) +(.*\S)", text, re.MULTILINE)
    return [_Row(op, int(times), status) for op, times, status in rows]


def _summarise(rows: list[_Row], printed: str) -> list[str]:
    left = [row for row in rows if row.status != _MAPPED]
    total = sum(row.times for row in rows)
    lines = [f"Edge TPU {total - sum(row.times for row in left)} of {total} ops"]
    if expected := [f"{row.times} {row.op}" for row in left if row.op in _POST_PROCESSING]:
        lines.append(f"CPU      {', '.join(expected)}: the post-processing, which always stays there")
    lines += [
        f"CPU      {row.times} {row.op}: {row.status}" for row in left if row.op not in _POST_PROCESSING
    ]
    streamed = re.search(r"^Off-chip memory used.*: (([\d.]+)\w+)", printed, re.MULTILINE)
    if streamed and float(streamed[2]):
        lines.append(f"weights  {streamed[1]} do not fit on the chip, and are sent again for every image")
    return lines

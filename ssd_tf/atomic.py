"""Replaces files in one step, so that a reader or a crash never sees half of one."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ssd_tf.lite.files import writing


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a path to write a file or folder at, which becomes `path` if the block ends without an error."""
    draft = path.with_name(f".draft-{path.name}")
    with writing(path):
        try:
            yield draft
            if draft.is_file():
                with draft.open("rb+") as written:
                    os.fsync(written.fileno())
            draft.replace(path)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
            draft.unlink(missing_ok=True)


def write_whole(path: Path, content: bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(content)

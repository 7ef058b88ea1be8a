"""Unpacks a ZIP into a temporary folder that lasts as long as the program."""

import atexit
import shutil
import tempfile
import zipfile
import zlib
from pathlib import Path, PureWindowsPath

from ssd_tf.errors import UserError

MAX_ENTRIES = 2_000_000
MAX_EXPANSION = 200  # times the archive's size; labels shrink about 10 times and photos hardly at all
_ALWAYS_ALLOWED = 2**28


def unpack(path: Path) -> Path:
    folder = Path(tempfile.mkdtemp(prefix="ssd-tf-")).resolve()
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    try:
        with _open(path) as archive:
            _check(path, archive.infolist(), folder)
            for entry in archive.infolist():
                entry.filename = entry.filename.replace("\\", "/")  # as PowerShell writes them
                archive.extract(entry, folder)  # never makes a link
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError) as error:
        raise UserError(f"{path} cannot be unpacked ({error}); unpack it and give the folder.") from None
    return folder


def _open(path: Path) -> zipfile.ZipFile:
    try:
        return zipfile.ZipFile(path, metadata_encoding="utf-8")  # macOS writes UTF-8 without saying so
    except UnicodeDecodeError:
        return zipfile.ZipFile(path)


def _check(path: Path, entries: list[zipfile.ZipInfo], folder: Path) -> None:
    size = sum(entry.file_size for entry in entries)
    if len(entries) > MAX_ENTRIES or size > max(MAX_EXPANSION * path.stat().st_size, _ALWAYS_ALLOWED):
        raise UserError(
            f"{path} holds {len(entries):,} files and {size / 1e9:.1f} GB, over the limit of {MAX_ENTRIES:,} "
            f"files or {MAX_EXPANSION} times its own size; if you trust it, unpack it and give the folder."
        )
    if size > shutil.disk_usage(folder).free:
        raise UserError(
            f"{path} needs {size / 1e9:.1f} GB, more than is free in {folder.parent}; "
            "unpack it elsewhere and give the folder."
        )
    for entry in entries:
        name = PureWindowsPath(entry.filename)
        if ".." in name.parts or (name.anchor and not entry.is_dir()):
            raise UserError(f"{path} holds {entry.filename}, which lies outside it; make the ZIP again.")

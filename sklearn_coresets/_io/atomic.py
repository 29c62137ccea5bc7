"""Atomic replacement of a file."""

import errno
import os
import shutil
import stat
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


def _stat_replaceable_file(path: Path) -> os.stat_result | None:
    """Return the status of ``path``, or None if it does not exist; raise if it is protected."""
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    if stat.S_ISDIR(status.st_mode):
        raise OSError(errno.EISDIR, os.strerror(errno.EISDIR))
    if not stat.S_ISREG(status.st_mode):
        raise OSError(errno.EINVAL, "Not a regular file")
    # A rename checks only the directory's permissions, and access() is always true for root.
    if not (status.st_mode & 0o222 and os.access(path, os.W_OK)):
        raise OSError(errno.EACCES, "File is read-only")
    return status


def _copy_owner(status: os.stat_result, path: Path) -> None:
    current = path.stat()
    if (current.st_uid, current.st_gid) != (status.st_uid, status.st_gid):
        try:
            os.chown(path, status.st_uid, status.st_gid)
        except PermissionError as error:
            raise OSError(errno.EPERM, "Replacing the file would change its owner") from error


@contextmanager
def replace_atomically(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a binary file that replaces ``path`` if the block exits without an exception.

    Symbolic links are followed. An existing file keeps its owner, group and permissions.
    ``OSError`` is raised if it is read-only, is not a regular file, or cannot keep its owner.
    """
    target = Path(path).resolve()
    temporary_path = target.parent / f".{uuid.uuid4().hex}.tmp"
    try:
        status = _stat_replaceable_file(Path(path))
        file = temporary_path.open("xb")
        try:
            with file:
                if status is not None:
                    _copy_owner(status, temporary_path)
                    shutil.copystat(target, temporary_path)
                    temporary_path.touch()  # copystat also copies the modification time.
                yield file
                file.flush()
                os.fsync(file.fileno())
            temporary_path.replace(target)
        finally:
            temporary_path.unlink(missing_ok=True)
    except OSError as error:
        if error.errno is None or str(error.filename) not in ("None", str(temporary_path)):
            raise
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None

"""Atomic file replacement."""

import os
import stat

import pytest

from sklearn_coresets._io.atomic import replace_atomically


@pytest.fixture
def path(tmp_path):
    (tmp_path / "table.csv").write_bytes(b"old")
    return tmp_path / "table.csv"


def write_file(path):
    with replace_atomically(path) as file:
        file.write(b"new")


def test_replacement_follows_symlink_and_preserves_mode(path):
    path.chmod(0o640)
    link = path.with_name("link.csv")
    link.symlink_to(path)
    write_file(link)
    assert link.is_symlink()
    assert path.read_bytes() == b"new"
    assert stat.S_IMODE(path.stat().st_mode) == 0o640


def test_exception_preserves_existing_file(path):
    with pytest.raises(FileNotFoundError, match=r"input\.csv"), replace_atomically(path):
        path.with_name("input.csv").read_bytes()
    assert path.read_bytes() == b"old"
    assert list(path.parent.iterdir()) == [path]


def test_read_only_file_raises_permission_error(path):
    path.chmod(0o444)
    with pytest.raises(PermissionError, match="read-only"):
        write_file(path)
    assert path.read_bytes() == b"old"


def test_fifo_is_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "fifo")
    with pytest.raises(OSError, match="Not a regular file"):
        write_file(tmp_path / "fifo")
    assert (tmp_path / "fifo").is_fifo()


@pytest.mark.skipif(os.geteuid() != 0, reason="Only root can change the owner of a file.")
def test_owner_is_preserved(path):
    os.chown(path, 1234, 5678)
    write_file(path)
    assert (path.stat().st_uid, path.stat().st_gid) == (1234, 5678)


def test_owner_that_cannot_be_preserved_raises_permission_error(path, monkeypatch):
    real_stat, fields = type(path).stat, list(path.stat())
    fields[stat.ST_UID] += 1

    def get_status(self, **options):
        return os.stat_result(fields) if self == path else real_stat(self, **options)

    def deny_chown(*arguments):
        raise PermissionError

    monkeypatch.setattr(type(path), "stat", get_status)
    monkeypatch.setattr(os, "chown", deny_chown)
    with pytest.raises(PermissionError, match="change its owner"):
        write_file(path)
    assert path.read_bytes() == b"old"
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("name", ["missing/table.csv", "table.csv/table.csv", ""])
def test_os_error_matches_open(name, path):
    with pytest.raises(OSError, match="Errno") as expected:
        (path.parent / name).write_bytes(b"new")
    with pytest.raises(expected.type) as actual:
        write_file(path.parent / name)
    assert str(actual.value) == str(expected.value)

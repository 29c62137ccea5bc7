"""The memory that a file declares, computed before any of it is allocated."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

MAX_DEFLATE_RATIO = 1032  # Two bits encode at most 258 bytes.


class SizeLimitError(ValueError):
    """A file declares more than ``max_bytes`` of data."""


@dataclass
class MemoryBudget:
    """A running total of declared sizes, with an upper limit."""

    max_bytes: float
    reserved_bytes: int = 0

    def reserve_bytes(self, n_bytes: int, name: str) -> None:
        """Add ``n_bytes`` for the array ``name``, or raise if that exceeds ``max_bytes``."""
        self.reserved_bytes += max(n_bytes, 0)
        if self.reserved_bytes > self.max_bytes:
            raise SizeLimitError(
                f"{name} brings the declared size to {self.reserved_bytes:,} bytes, "
                f"above max_bytes={self.max_bytes:,}"
            )


class _FlatBufferTable(NamedTuple):
    """A table in a FlatBuffer, the encoding of Arrow's metadata. Fields are read by index."""

    buffer: memoryview
    offset: int

    def read_integer(self, code: str, offset: int) -> int:
        if offset < 0:
            raise ValueError("Arrow metadata has a negative offset")
        return struct.unpack_from(f"<{code}", self.buffer, offset)[0]

    def find_field(self, index: int) -> int | None:
        """Return the offset of a field, or None if it is absent."""
        vtable, slot = self.offset - self.read_integer("i", self.offset), 4 + 2 * index
        if slot >= self.read_integer("H", vtable):
            return None
        relative_offset = self.read_integer("H", vtable + slot)
        return self.offset + relative_offset if relative_offset else None

    def follow_offset(self, offset: int | None) -> _FlatBufferTable:
        if offset is None:
            raise ValueError("Arrow metadata lacks a required field")
        return self._replace(offset=offset + self.read_integer("I", offset))

    def iter_structs(self, index: int, codes: str) -> Iterator[tuple[int, ...]]:
        """Iterate over a field that is a vector of structs."""
        if (field := self.find_field(index)) is not None:
            start = self.follow_offset(field).offset
            n_bytes = self.read_integer("I", start) * struct.calcsize(f"<{codes}")
            yield from struct.iter_unpack(f"<{codes}", self.buffer[start + 4 :][:n_bytes])


def compute_arrow_size(content: bytes) -> int:
    """Return the decompressed size in bytes that an Arrow IPC file declares.

    Neither pyarrow nor polars reports it without allocating the buffers. The field indices
    are those of ``File.fbs`` and ``Message.fbs`` in the Arrow format.
    """
    file = _FlatBufferTable(memoryview(content), 0)
    footer_end = len(content) - len(b"ARROW1") - 4
    footer = file.follow_offset(footer_end - file.read_integer("i", footer_end))
    n_bytes = n_metadata_bytes = 0
    for field, is_dictionary in ((2, True), (3, False)):  # Footer.dictionaries, .recordBatches
        for start, metadata_size, body_size in footer.iter_structs(field, "QI4xQ"):
            n_metadata_bytes += metadata_size
            if max(n_metadata_bytes, start + metadata_size + body_size) > len(content):
                raise ValueError("Arrow blocks extend past the end of their file")
            message = file.follow_offset(start + 8)  # After a marker and a length.
            batch = message.follow_offset(message.find_field(2))  # Message.header
            if is_dictionary:
                batch = batch.follow_offset(batch.find_field(1))  # DictionaryBatch.data
            # A column of nulls has no buffer, but a reader may allocate its validity bitmap.
            bitmap_size = sum(length // 8 for length, _ in batch.iter_structs(1, "QQ"))
            is_compressed, buffer_size = batch.find_field(3) is not None, 0
            for offset, size in batch.iter_structs(2, "QQ"):
                if is_compressed and size:  # A compressed buffer starts with its full size.
                    size = max(size, file.read_integer("q", start + metadata_size + offset))
                buffer_size += size
            n_bytes += max(bitmap_size, buffer_size)
    return n_bytes

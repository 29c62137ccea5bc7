"""An early check that an allocation can succeed."""

import mmap


def check_memory_available(n_bytes: float, purpose: str) -> None:
    """Raise ``MemoryError`` if the system would not grant ``n_bytes``. No page is touched."""
    try:
        mmap.mmap(-1, max(int(n_bytes), 1)).close()
    except OSError, OverflowError:
        raise MemoryError(
            f"{purpose} would need about {n_bytes / 1e9:,.0f} GB, more than this machine has."
        ) from None

"""Detection of a full disk."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchbox.errors import DiskFullError, InputError, is_disk_full

PROBE_BYTES = 1 << 20


@contextmanager
def detect_full_disk(directory: Path) -> Iterator[None]:
    """Raise `DiskFullError` if the block fails and a test write to `directory` fails too.

    The block's exception is no evidence: NumPy and polars report a full disk without an errno, and
    a plugin may get ENOSPC from an unrelated device.
    """
    try:
        yield
    except InputError, DiskFullError:
        raise
    except Exception:
        try:
            with tempfile.TemporaryFile(dir=directory) as probe:
                probe.write(os.urandom(PROBE_BYTES))  # incompressible
                probe.flush()
                os.fsync(probe.fileno())
        except OSError as error:
            if is_disk_full(error):
                raise DiskFullError(f"{directory}: {error.strerror}") from None
        raise

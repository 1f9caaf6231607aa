"""Starting a child interpreter."""

import os
import subprocess
import sys
from collections.abc import Sequence
from typing import Any

from benchbox.runtime.openblas import OPENBLAS_SETTINGS
from benchbox.runtime.resources import THREAD_VARIABLES


def start_python(arguments: Sequence[str], **options: Any) -> subprocess.Popen[bytes]:
    """Start an interpreter in a new process group, so that only the parent receives Ctrl-C."""
    if sys.platform == "win32":
        options["creationflags"] = subprocess.CREATE_NEW_PROCESS_GROUP
    else:
        options["start_new_session"] = True
    options.setdefault("stdin", subprocess.PIPE)
    return subprocess.Popen([sys.executable, *arguments], **options)


def get_worker_environment(thread_count: int) -> dict[str, str]:
    allocator_settings = {
        # With its default thresholds, glibc maps and page-faults every temporary block-sized array.
        "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
        "MALLOC_TRIM_THRESHOLD_": str(256 << 20),
        # Each arena keeps up to the trim threshold, and by default there are eight per core.
        "MALLOC_ARENA_MAX": str(max(2, thread_count)),
    }
    defaults = allocator_settings | OPENBLAS_SETTINGS
    return defaults | os.environ | dict.fromkeys(THREAD_VARIABLES, str(thread_count))

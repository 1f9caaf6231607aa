"""Lets a suite's plugin file import the modules beside it, and not another suite's."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def import_from_directory(directory: Path) -> Iterator[None]:
    """Search `directory` after the installed libraries and before any other entry of `sys.path`.

    Modules imported from it are removed from `sys.modules` afterwards, so that a module of the
    same name in another directory is not mistaken for them.
    """
    original, loaded = list(sys.path), set(sys.modules)
    libraries = [entry for entry in original if entry.startswith((sys.prefix, sys.base_prefix))]
    sys.path[:] = [*libraries, str(directory), *original]
    try:
        yield
    finally:
        sys.path[:] = [*original, *(e for e in sys.path if e not in {*original, str(directory)})]
        for name in sys.modules.keys() - loaded:
            file = getattr(sys.modules[name], "__file__", None) or ""
            if Path(file).is_relative_to(directory / name.partition(".")[0]) or (
                Path(file) == directory / f"{name}.py"
            ):
                del sys.modules[name]

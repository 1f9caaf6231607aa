"""A plugin-based evaluation harness for music recommenders. `__init__.pyi` lists its names."""

import lazy_loader

from benchbox.runtime.numba_cache import configure_numba_cache

configure_numba_cache()

# Imported on first use, so that `benchbox --help` loads no numerical library.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

"""`benchbox cache`."""

import math
from collections import Counter
from pathlib import Path

from cyclopts import App

from benchbox.cli.console import print_document
from benchbox.errors import InputError

app = App(name="cache", help="Show the cache's size, or prune it.")


@app.default
def show_cache(*, cache_dir: Path | None = None) -> None:
    """Show the cache's size by kind of entry."""
    from benchbox.reports.document import Document, Section, build_table
    from benchbox.runtime.cache import Cache, get_entry_size

    cache = Cache.from_directory(cache_dir)
    entry_counts: Counter[str] = Counter()
    sizes: Counter[str] = Counter()
    for directory in cache.iterate_entries():
        entry_counts[kind := directory.name.partition("-")[0]] += 1
        sizes[kind] += get_entry_size(directory)
    rows = [[kind, entry_counts[kind], size / 2**20] for kind, size in sizes.most_common()]
    rows.append(["total", entry_counts.total(), sizes.total() / 2**20])
    table = build_table(["kind", "entries", "MiB"], rows, "", digits=1)
    print_document(Document(f"Cache in {cache.root.parent}", [Section("", [table])]))


@app.command(name="prune")
def prune_cache(
    *, older_than: float = 30, all: bool = False, cache_dir: Path | None = None
) -> None:
    """Remove cache entries that no run has used recently. Other files are kept.

    Args:
        older_than: Days since an entry was last used.
        all: Remove every entry.
        cache_dir: The cache directory.
    """
    from benchbox.runtime.cache import Cache

    if not older_than >= 0:
        raise InputError(f"--older-than must be 0 or more days; got {older_than:g}.")
    sizes = Cache.from_directory(cache_dir).prune(-math.inf if all else older_than * 86_400)
    if sizes is None:
        print("Removed 0 entries: a run is using this cache. Prune it after the run has finished.")
    else:
        print(f"Removed {len(sizes):,} entries, {sum(sizes) / 2**20:,.1f} MiB.")

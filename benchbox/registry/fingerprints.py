"""The code that a plugin runs: its module, the local modules it imports, and library versions."""

import ast
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, lru_cache
from importlib import metadata
from importlib.machinery import PathFinder
from importlib.util import find_spec
from itertools import takewhile
from pathlib import Path

from benchbox.registry.definitions import hash_definition
from benchbox.runtime.hashing import hash_file, hash_values

CORE_DIRECTORY = Path(__file__).parents[1]
CORE_LIBRARIES = ("numba", "numpy", "pandas", "polars", "scipy")
#: No cached result depends on these, so editing them keeps the cache.
UNCACHED_PACKAGES = {
    "api.py",
    "cli",
    "executors",
    "reports",
    "results",
    "runner",
    "suites",
    "testing",
}
DISTRIBUTIONS = {"sklearn": "scikit-learn", "yaml": "PyYAML"}


@dataclass(frozen=True)
class Fingerprint:
    code: str
    libraries: dict[str, str]
    #: Covers only the statements that the function uses. It is for `compare`, not for cache keys.
    definition: str = ""
    #: The name and text of each source file.
    sources: tuple[tuple[str, str], ...] = field(default=(), repr=False, compare=False)


@cache
def get_core_fingerprint() -> Fingerprint:
    sources = [
        path
        for path in sorted(CORE_DIRECTORY.rglob("*.py"))
        if path.relative_to(CORE_DIRECTORY).parts[0] not in UNCACHED_PACKAGES
    ]
    versions = {name: metadata.version(name) for name in CORE_LIBRARIES}
    return Fingerprint(hash_values([hash_file(path) for path in sources]), versions)


def compute_fingerprint(source: str, path: Path, module: str, function: str = "") -> Fingerprint:
    """Follow import statements, those inside functions too, without running them."""
    own_package = module.partition(".")[0]
    sources, libraries = {path: source}, {}
    pending = [(path, module)]
    initializers: dict[Path, str] = {}
    while pending:
        file, name = pending.pop()
        package = name if file.stem == "__init__" else name.rpartition(".")[0]
        # Importing a module runs its packages' `__init__.py`. Their imports are not followed, or
        # each plugin would depend on all others in its package.
        packages = (directory / "__init__.py" for directory in file.parents)
        initializers |= {each: read_source(each) for each in takewhile(Path.is_file, packages)}
        for imported, parent in _list_imports(sources[file], package):
            top = imported.partition(".")[0]
            if top == "benchbox" or top in sys.stdlib_module_names:
                continue
            if top != own_package and (version := _get_library_version(top)):
                libraries[top] = version
                continue
            imported = imported if _find_module_file(imported) else parent
            if (found := _find_module_file(imported)) and found not in sources:
                is_python = found.suffix == ".py"
                sources[found] = read_source(found) if is_python else hash_file(found)
                pending += [(found, imported)] if is_python else []
    code = hash_values(sorted((initializers | sources).values()))
    others = sorted(text for file, text in sources.items() if file != path)
    definition = hash_values(hash_definition(source, function), others)
    texts = tuple((file.name, text) for file, text in sources.items() if file.suffix == ".py")
    return Fingerprint(code, dict(sorted(libraries.items())), definition, texts)


def read_source(path: Path) -> str:
    return path.read_text("utf-8-sig", "surrogateescape")


@lru_cache(512)
def _list_imports(source: str, package: str) -> list[tuple[str, str]]:
    """Return each imported name, with the module to use if that name is not itself a module."""

    def iterate_imports(node: ast.AST) -> Iterator[tuple[str, str]]:
        if isinstance(node, ast.Import):
            yield from ((alias.name, alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            parents = package.rsplit(".", node.level - 1)[:1] if node.level else []
            base = ".".join(filter(None, [*parents, node.module]))
            yield from ((f"{base}.{alias.name}", base) for alias in node.names)
        for name in ("body", "orelse", "finalbody", "handlers", "cases"):
            for child in getattr(node, name, ()):
                yield from iterate_imports(child)

    try:
        return list(iterate_imports(ast.parse(source)))
    except SyntaxError, ValueError:
        return []


@cache
def _get_library_version(top: str) -> str | None:
    """Return None for code that can change under one version: local files and editable installs."""
    origin = _find_module_file(top)
    if not origin or not {"site-packages", "dist-packages"} & set(origin.parts):
        return None
    with suppress(metadata.PackageNotFoundError):
        return metadata.version(DISTRIBUTIONS.get(top, top))
    names = metadata.packages_distributions().get(top)
    return metadata.version(names[0]) if names else None


def _find_module_file(module: str) -> Path | None:
    top, *rest = module.split(".")
    try:
        spec = PathFinder.find_spec(top) or find_spec(top)
    except ImportError, ValueError:
        return None
    for part in rest:
        directories = spec and spec.submodule_search_locations
        spec = PathFinder.find_spec(part, list(directories)) if directories else None
    return Path(spec.origin) if spec and spec.origin and spec.has_location else None

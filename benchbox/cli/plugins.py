"""`benchbox list` and `benchbox plugin`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from cyclopts import App

from benchbox.cli.console import Format, print_document, print_notice
from benchbox.errors import InputError, format_suggestion

if TYPE_CHECKING:
    from benchbox.registry.discovery import Registry

app = App(name="plugin", help="Start a plugin package, or check plugins against their contracts.")


def list_plugins(
    kind: str | None = None, /, *, plugins: Sequence[Path] = (), format: Format = "terminal"
) -> int:
    """Show each plugin's options, defaults, origin and citation.

    Args:
        kind: dataset, signal, features, recommender, reranker, metric, groups, choice-model or
            analysis.
        plugins: Plugin files to include.
        format: What to print.
    """
    from benchbox.contracts.hooks import HOOKS
    from benchbox.reports.reference import build_reference

    kinds = [
        k
        for k, hook in HOOKS.items()
        if kind in {None, k, hook.removeprefix("benchbox_").replace("_", "-")}
    ]
    if not kinds:
        raise InputError(f"no kind of plugin {kind!r}. {format_suggestion(str(kind), HOOKS)}")
    registry = _create_registry(plugins)
    print_document(build_reference(registry, kinds), format)
    for failure in registry.failures:
        print_notice(failure)
    for each in kinds:
        for plugin in registry.list_plugins(each):
            registry.get(each, plugin.name)  # duplicate names are an error
    return 0


@app.command(name="new")
def create_package(directory: Path, /) -> None:
    """Write a small plugin package, with a suite and tests, into a new directory."""
    from benchbox.cli.scaffold import write_package

    write_package(directory)
    print_notice(
        f"Wrote {directory}. Next:\n  pip install -e {directory}\n"
        f"  benchbox run {directory / 'suite.toml'}"
    )


@app.command(name="check")
def check_plugins(*targets: str) -> int:
    """Check plugins against their contracts.

    Args:
        targets: Plugin files, or names of packages or plugins. By default, all that are installed.
    """
    from benchbox.registry.discovery import normalize_name
    from benchbox.testing import NotChecked, check_plugin

    files = [Path(target) for target in targets if target.endswith(".py")]
    registry, names = (
        _create_registry(files),
        {normalize_name(Path(target).name) for target in targets},
    )
    found: set[str] = set()
    failed = False
    for provider in registry.providers:
        origin = {normalize_name(provider.origin), normalize_name(provider.origin.split()[0])}
        if provider.failure and (not targets or origin & names):
            print(f"FAILED   {provider.failure}")
            found, failed = found | origin, True
        for plugin in provider.plugins:
            if not targets or (origin | {normalize_name(plugin.name)}) & names:
                found |= origin | {normalize_name(plugin.name)}
                try:
                    check_plugin(plugin)
                    print(f"ok       {plugin.kind} {plugin.name}")
                except NotChecked as reason:
                    print(f"skipped  {plugin.kind} {plugin.name}: {reason}")
                except AssertionError as error:
                    print(f"FAILED   {plugin.kind} {plugin.name}: {error}")
                    failed = True
    for name in names - found:
        raise InputError(f"no installed package or plugin {name!r}. Is it installed?")
    return int(failed)


def _create_registry(files: Sequence[Path]) -> Registry:
    from benchbox.registry.discovery import Registry

    return Registry.from_paths(files)

"""The plugin reference: `benchbox list` and the docs' page come from here."""

from collections.abc import Iterable

from benchbox.contracts.hooks import Kind
from benchbox.registry.discovery import Registry
from benchbox.registry.plugin import Plugin
from benchbox.reports.document import Document, Section, Table


def build_reference(registry: Registry, kinds: Iterable[Kind]) -> Document:
    sections = []
    for kind in kinds:
        rows = [
            [p.name, _describe_plugin(p), _describe_options(p)] for p in registry.list_plugins(kind)
        ]
        sections.append(Section(kind, [Table(["name", "about", "options"], rows, label_count=3)]))
    return Document("Plugins", sections)


def _describe_plugin(plugin: Plugin) -> str:
    about = plugin.about
    sentences = [
        " ".join(plugin.help.replace("`", "").split()),
        "Lower is better." * about.lower_is_better,
        "Not deterministic." * (not about.deterministic),
        f"Cite: {about.citation}." * bool(about.citation),
        f"From {plugin.origin}." * (not plugin.origin.startswith("benchbox-music ")),
    ]
    return " ".join(filter(None, sentences))


def _describe_options(plugin: Plugin) -> str:
    def format_default(default: object) -> str:
        if isinstance(default, bool):
            return str(default).lower()
        return f'"{default}"' if isinstance(default, str) else str(default)

    return ", ".join(
        f"{name} (required)"
        if option.default is option.empty
        else name
        if option.default is None
        else f"{name}={format_default(option.default)}"
        for name, option in plugin.options.items()
    )

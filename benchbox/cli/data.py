"""`benchbox data`."""

from pathlib import Path

from cyclopts import App

from benchbox.cli.console import print_document, print_notice, show_progress
from benchbox.errors import InputError

app = App(name="data", help="List, fetch, describe and simulate data sets.")


@app.command(name="list")
def list_data(*, data_dir: Path | None = None) -> None:
    """Show each data set, its licence and citation, and whether it is present."""
    from benchbox.registry.discovery import Registry
    from benchbox.reports.document import Document, Section, Table
    from benchbox.runner.acquisition import get_status
    from benchbox.runner.datasets import describe_acquisition, get_data_directory

    directory, rows = get_data_directory(data_dir), []
    for plugin in Registry().list_plugins("dataset"):
        about = plugin.about
        sentences = [f"Licence: {about.licence}." * bool(about.licence)]
        sentences += [
            f"Cite: {about.citation}." * bool(about.citation),
            describe_acquisition(plugin),
        ]
        rows.append([plugin.name, get_status(plugin, directory), " ".join(filter(None, sentences))])
    table = Table(["name", "state", "about"], rows, label_count=3)
    print_document(Document(f"Data sets in {directory}", [Section("", [table])]))


@app.command(name="fetch")
def fetch_data(name: str, /, *, data_dir: Path | None = None) -> None:
    """Download a data set that has a public address, or say where to ask for it."""
    from benchbox.registry.discovery import Registry
    from benchbox.runner.datasets import get_data_directory
    from benchbox.runner.download import download_file

    plugin = Registry().get("dataset", name)
    if not plugin.about.downloads:
        raise InputError(f"{plugin.name} has no public download. {plugin.about.source}")
    directory = (data_dir or get_data_directory(None)) / plugin.name
    with show_progress():
        for file in plugin.about.downloads:
            download_file(file, directory)
    print_notice(f"{plugin.name} is in {directory}. Licence: {plugin.about.licence}.")


@app.command(name="describe")
def describe_data(
    suite: str,
    /,
    *,
    dataset: str | None = None,
    figure: Path | None = None,
    data_dir: Path | None = None,
    cache_dir: Path | None = None,
) -> None:
    """Print data sets' statistics under a suite's protocol, and their plays over time.

    Args:
        suite: A TOML file, or the name of a suite that ships with benchbox.
        dataset: Only this one of the suite's data sets.
        figure: Also draw the plays over time into this new PNG or PDF file.
        data_dir: The directory of the data sets.
        cache_dir: The cache directory.
    """
    from benchbox.cli.describe import describe_datasets, draw_timelines
    from benchbox.runner.datasets import prepare_datasets
    from benchbox.runner.orchestration import start_run
    from benchbox.suite.loading import load_suite

    if figure and (figure.exists() or figure.suffix not in {".png", ".pdf"}):
        raise InputError(f"--figure {figure}: name a new .png or .pdf file.")
    loaded = load_suite(suite, [f"dataset={dataset}"] if dataset else [])
    with show_progress(), start_run(loaded, data_dir, cache_dir) as state:
        prepare_datasets(state)
        document, timelines = describe_datasets(state)
    print_document(document)
    if figure:
        draw_timelines(timelines, figure)


@app.command(name="simulate")
def simulate_data(
    out: Path,
    /,
    *,
    layout: str = "events",
    users: int | None = None,
    artists: int | None = None,
    events: int | None = None,
    artists_per_user: int | None = None,
    tracks_per_artist: int | None = None,
    groups: int | None = None,
    days: int | None = None,
    seed: int | None = None,
) -> None:
    """Write a simulated log in a data set's layout. Sizes default to those of `simulated`.

    Args:
        out: A new directory.
        layout: The data set whose files to imitate, such as lfm-1b.
    """
    from benchbox.runner.acquisition import write_simulated

    options = {
        "users": users,
        "artists": artists,
        "events": events,
        "artists_per_user": artists_per_user,
        "tracks_per_artist": tracks_per_artist,
        "groups": groups,
        "days": days,
        "seed": seed,
    }
    with show_progress():
        write_simulated(layout, out, {k: v for k, v in options.items() if v is not None})
    print_notice(f"Wrote a simulated log in {out}")

"""The training plays in time order, which sequential recommenders receive."""

from pathlib import Path

from benchbox.contracts.sequences import Sequences
from benchbox.data.sequences import load_sequences
from benchbox.splitting.queries import build_training_sequences
from benchbox.splitting.split import Split
from benchbox.tasks.preparation import get_encoded_events, get_sorted_log
from benchbox.tasks.source import DataSource


def get_training_sequences(source: DataSource, split: Split) -> Sequences:
    def build_entry(directory: Path) -> None:
        events = get_encoded_events(source)
        log = get_sorted_log(source, not split.protocol.validation_file)
        with source.measure_stage("sequences"):
            build_training_sequences(events, log, split, directory)

    entry = source.cache.get_or_build(
        source.make_key("sequences", split.entry.directory.name), build_entry
    )
    return load_sequences(entry.directory, split.shape[1])

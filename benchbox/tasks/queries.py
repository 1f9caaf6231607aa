"""The queries of the protocol's task."""

from functools import partial

from benchbox.evaluation.next_item import NextItemQueries
from benchbox.evaluation.queries import Queries
from benchbox.schemas.artifacts import Partition
from benchbox.splitting.split import Split
from benchbox.tasks.next_item import get_training_sequences
from benchbox.tasks.source import DataSource

QUERY_TYPES = {"top-k": Queries, "next-item": NextItemQueries}


def get_queries(source: DataSource, split: Split, partition: Partition) -> Queries:
    get_sequences = partial(get_training_sequences, source, split)
    return QUERY_TYPES[split.protocol.task](split, partition, get_sequences=get_sequences)

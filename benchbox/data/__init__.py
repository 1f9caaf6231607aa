"""From a stream of events to a sorted log on disk, out of core."""

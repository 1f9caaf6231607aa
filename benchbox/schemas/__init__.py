"""Typed records that the other packages share: settings, keys, artifacts and the run record."""

"""Stored runs: writing, reading and comparing their directories."""

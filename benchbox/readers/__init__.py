"""Readers that turn files and frames into validated events and tables."""

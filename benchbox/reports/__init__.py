"""Reports: a run becomes one document, and each format renders that."""

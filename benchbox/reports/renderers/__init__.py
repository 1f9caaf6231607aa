"""One module per output format of a document."""

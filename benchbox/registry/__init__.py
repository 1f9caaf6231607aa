"""Plugin discovery, options and code fingerprints."""

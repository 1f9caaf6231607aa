"""From a suite file to validated experiments."""

"""From a sorted log to training, validation and test matrices."""

"""Content hashes."""

import hashlib
import json
from pathlib import Path

import cloudpickle
import xxhash


def hash_values(*parts: object) -> str:
    """Hash JSON-serialisable values."""
    return xxhash.xxh3_128_hexdigest(json.dumps(parts, sort_keys=True, default=str).encode())


def hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()


def hash_object(value: object) -> str:
    """Hash any picklable object, including a function's code and the values that it references."""
    return xxhash.xxh3_128_hexdigest(cloudpickle.dumps(value))

"""The BibTeX entries of the works that built-in plugins cite."""

import re
from importlib.resources import files

_ENTRIES = {
    match["key"]: match[0]
    for match in re.finditer(
        r"^@\w+\{(?P<key>\w+),.*?^\}",
        files(__package__).joinpath("references.bib").read_text("utf-8"),
        re.MULTILINE | re.DOTALL,
    )
}


def get_bibtex(*keys: str) -> str:
    """Return the entries of `references.bib` with `keys`, for `about(bibtex=...)`."""
    return "\n".join(_ENTRIES[key] for key in keys)

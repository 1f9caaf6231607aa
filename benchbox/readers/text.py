"""Normalisation of text values, so that spellings that look the same are one id."""

import polars as pl


def trim_text(text: pl.Series) -> pl.Series:
    """Return normalised `text` without outer whitespace, and with null for an empty value."""
    return normalize_text(text.str.strip_chars().replace("", None))


def normalize_text(text: pl.Series, strip: bool = False) -> pl.Series:
    """Return `text` in Unicode form NFC, with ordinary spaces for non-breaking ones.

    With `strip`, values that are not ASCII also lose their outer whitespace.
    """
    indices = (text.str.len_bytes() != text.str.len_chars()).arg_true()
    if indices.is_empty():
        return text
    values = text[indices]
    normalized = values.str.normalize("NFC").str.replace_all("[\u00a0\u2007\u202f]", " ")
    if strip:
        normalized = normalized.str.strip_chars().replace("", None)
    return text if normalized.equals(values) else text.clone().scatter(indices, normalized)

"""Normalize names and values for comparison."""

import unicodedata


def clean_text(text: str) -> str:
    """Return `text` with its whitespace collapsed and any surrounding quotes removed."""
    if text.isascii() and text.replace(".", "").lstrip("-").isalnum():  # fast path for most cells
        return text
    text = " ".join(unicodedata.normalize("NFC", text).replace("\ufeff", "").split())
    return text[1:-1].strip() if len(text) > 1 and text[0] + text[-1] in ('""', "''", "“”") else text


def normalize_name(text: str) -> str:
    """Return `text` cleaned, NFKC-normalized and case-folded, for case-insensitive comparison."""
    return unicodedata.normalize("NFKC", clean_text(text)).casefold()


def parse_word_set(text: str) -> frozenset[str]:
    """Return the set of whitespace-separated words in `text`. An underscore stands for a space within a word."""
    return frozenset(word.replace("_", " ") for word in text.split())

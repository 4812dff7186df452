"""Reduce text to comparable words."""

import re

from app.descriptive import fold_text

#: Han, kana and Thai are written without spaces, so each character counts as a word.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
#: The Indic blocks have vowel signs, which `\w` does not match.
_LETTER = rf"[^\W\d_{_UNSPACED}]|[\u0900-\u0dff]"
_EMOJI = "\u2600-\u27bf\U0001f000-\U0001faff"
_WORD_PATTERN = rf"[{_UNSPACED}{_EMOJI}]|\d+|(?:{_LETTER})+"
#: Letters that Unicode does not decompose, with the letters that are typed for them.
_PLAIN_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})
_ASCII_WORD_PATTERN = re.compile("[a-z]+|[0-9]+")


def fold_words(text: str) -> str:
    """Return the words, numbers and emoji of `text`, without case or accents, joined by spaces.

    The catalog stores results of this function, so a change requires a migration.
    """
    if text.isascii():
        return " ".join(_ASCII_WORD_PATTERN.findall(text.lower()))
    return " ".join(re.findall(_WORD_PATTERN, fold_text(text).translate(_PLAIN_LETTERS)))


def has_words(folded_text: str, folded_words: str) -> bool:
    """Return whether `folded_words` occur consecutively in `folded_text`, as whole words."""
    return bool(folded_words) and f" {folded_words} " in f" {folded_text} "


def has_word_prefix(folded_text: str, folded_prefix: str) -> bool:
    """Return whether `folded_prefix` occurs in `folded_text` from the start of a word."""
    return f" {folded_prefix}" in f" {folded_text}"

"""Pieces of English sentences."""

from collections.abc import Iterable


def listed(items: Iterable[str], most: int = 30) -> str:
    """The items as in "a, b and c". Those past `most` are only counted.

    >>> listed("abc"), listed("abcde", most=2)
    ('a, b and c', 'a, b and 3 others')
    """
    words = list(items)
    if len(words) > most + 1:
        words = [*words[:most], f"{len(words) - most:,} others"]
    return f"{', '.join(words[:-1])} and {words[-1]}" if len(words) > 1 else "".join(words)


def sentences(*pieces: str) -> str:
    """Those that are not empty, as one paragraph."""
    return " ".join(filter(None, pieces))


def capitalised(text: str) -> str:
    """With a capital first letter, and the rest as it is."""
    return text[:1].upper() + text[1:]


def one(noun: str) -> str:
    """With "a" or "an"."""
    return f"an {noun}" if noun[:1].lower() in "aeiou" else f"a {noun}"


def in_words(count: int) -> str:
    """A count as it opens a sentence: spelt out up to twelve."""
    words = "zero one two three four five six seven eight nine ten eleven twelve"
    return words.split()[count] if count <= 12 else f"{count:,}"

"""The remark on a draft's `bm25`, which names the language of the text."""

from collections.abc import Iterable, Sequence
from typing import Any

# By ISO 639-1 code, the languages that have a stemmer.
_STEMMED = {
    "ar": "arabic",
    "da": "danish",
    "de": "german",
    "el": "greek",
    "es": "spanish",
    "fi": "finnish",
    "fr": "french",
    "hu": "hungarian",
    "it": "italian",
    "nl": "dutch",
    "no": "norwegian",
    "pt": "portuguese",
    "ro": "romanian",
    "ru": "russian",
    "sv": "swedish",
    "tr": "turkish",
}
_TEXTS = 100


def language_remark(samples: Iterable[Sequence[Any]]) -> str:
    """Names and jargon mislead a guess at the language, so the guess is only a remark."""
    import chardet

    columns = [[x for x in sample[:_TEXTS] if type(x) is str] for sample in samples]
    wordiest = max((" ".join(column) for column in columns), key=len)
    code = chardet.detect(wordiest.encode(errors="replace"))["language"]
    if code in (None, "en"):
        return 'the language of the text, such as "spanish"; or "none" for a mix'
    if language := _STEMMED.get(str(code)):
        return f'the text looks {language.title()}: if it is, set bm25 = "{language}"'
    return 'the text does not look English: set bm25 to its language, or to "none"'

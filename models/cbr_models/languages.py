"""What Qdrant is to do with the words of a language: drop the commonest, and stem the rest."""

from typing import Any

import qdrant_edge as edge

from cbr.errors import InputError, nearest, show

_STEMMED = [name.lower() for name in dir(edge.SnowballLanguage) if name[0] != "_"]
_WITH_STOP_WORDS = [name.lower() for name in dir(edge.Language) if name[0] != "_"]
_OTHERS = """
    none afrikaans albanian amharic belarusian bosnian bulgarian burmese cantonese croatian czech
    esperanto estonian farsi filipino galician georgian gujarati hausa hindi icelandic irish kannada
    khmer korean kurdish kyrgyz lao latin latvian lithuanian macedonian malay malayalam maltese
    mandarin marathi mongolian pashto persian polish punjabi serbian sinhala slovak slovenian somali
    swahili tagalog telugu thai ukrainian urdu uzbek vietnamese welsh yiddish yoruba zulu
"""
# Their stop words are whole words, and would also drop those characters from longer words.
_UNSPACED = ("chinese", "japanese", "zh", "ja", "jp")


def settings(language: str) -> dict[str, Any]:
    """The keys of a `Bm25Config`."""
    as_written = {"stopwords": edge.StopwordsSet(), "stemmer": edge.DisabledStemmer()}
    if language in (*_OTHERS.split(), *_UNSPACED):
        return as_written
    if language in _STEMMED and language not in _WITH_STOP_WORDS:
        stemmer = edge.SnowballParams(getattr(edge.SnowballLanguage, language.title()))
        return as_written | {"stemmer": stemmer}
    try:
        edge.Bm25(edge.Bm25Config(language=language))
    except ValueError:
        close = nearest(language, [*_STEMMED, *_WITH_STOP_WORDS, *_OTHERS.split()])
        hint = f"Did you mean {show(close)}? " if close else ""
        raise InputError(
            f"search.bm25 is {show(language)}, not a language that cbr knows. {hint}"
            'Give one in lower case, such as "english", or "none" for words without stemming.'
        ) from None
    return {"language": language}

"""The words of a text that carry its content, in each language that keyword search knows."""

import re
import threading
import unicodedata
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise

import Stemmer

from selfrag_graph.text import korean
from selfrag_graph.text.language import FUNCTION_WORDS, language_of

_CYRILLIC = re.compile(r"[\u0400-\u04ff]")
_ARABIC = re.compile(r"[\u0600-\u06ff]")
# Chinese and Japanese, which put no spaces between words.
_UNSPACED = re.compile(r"([\u3040-\u30ff\u3400-\u9fff\U00020000-\U000323af]+)")
# Marks a German stem in the keyword index, where it must not meet an English word.
_GERMAN = "0de"

_STEMMERS = {name: Stemmer.Stemmer(name) for name in ("en", "de", "ru", "ar")}
_STEMMING = threading.Lock()


def words(text: str) -> list[str]:
    """Runs of letters and digits, without their accents."""
    if not text.isascii():
        apart = unicodedata.normalize("NFKD", text).replace("и\u0306", "й").replace("И\u0306", "Й")
        text = "".join(c for c in apart if not unicodedata.combining(c))
    return re.findall(r"[^\W_]+", text)


def keywords(text: str, language: str | None = None) -> list[str]:
    """The words that aren't function words, in order."""
    dropped = _function_words((language or _language(text)) == "de")
    return [word for word in words(text) if word.lower() not in dropped]


@lru_cache(maxsize=1024)
def terms(text: str, language: str | None = None) -> frozenset[str]:
    """The stems of the keywords. Chinese gives its characters, and each pair of them."""
    language = language or _language(text)
    return frozenset(stem(word, language) for word in _split(keywords(text, language), language))


def coverage(text: str, by: str) -> float:
    """The share of the text's terms that `by` has too."""
    language = _language(text, by)
    wanted = terms(text, language)
    return len(wanted & terms(by, language)) / len(wanted) if wanted else 1.0


def covering(text: str, sources: Sequence[str], most: int) -> list[int]:
    """Pick up to `most` sources that together cover the text's terms, as indices, best first."""
    language = _language(text, *sources)
    has, wanted, chosen = [terms(s, language) for s in sources], terms(text, language), []
    for _ in range(min(most, len(has))):
        best = max(range(len(has)), key=lambda at: len(wanted & has[at]))
        if not wanted & has[best]:
            break
        chosen.append(best)
        wanted -= has[best]
    return chosen


def names(text: str, *, opening: bool = False) -> set[str]:
    """The stems of a sentence's capitalised words. The first counts only if `opening` says so."""
    return {stem(word) for word in words(text)[0 if opening else 1 :] if word[0].isupper()} - {"i"}


@lru_cache(maxsize=2**14)
def stem(word: str, language: str = "en") -> str:
    """Stem a word. Cyrillic and Arabic have their own stemmers, and the rest go by `language`."""
    latin = "de" if language == "de" else "en"
    name = "ru" if _CYRILLIC.match(word) else "ar" if _ARABIC.match(word) else latin
    with _STEMMING:
        return str(_STEMMERS[name].stemWord(word.lower()))


def index_words(text: str) -> list[str]:
    """What a keyword index keeps of a text. The index stems English itself."""
    language = _language(text)
    found = [form for word in _split(words(text), language) for form in _indexed(word)]
    return found + _german(keywords(text)) if language == "de" else found


def query_words(query: str) -> list[str]:
    """What to look for among `index_words`. A query is too short to tell its language by."""
    wanted = keywords(query) or words(query)
    forms = [form for word in [*wanted, *_split(wanted, "zh")] for form in _indexed(word)]
    unstemmed = korean.with_particles(forms) if any(map(korean.ends_in_hangul, wanted)) else []
    return list(dict.fromkeys([*forms, *_german(wanted), *unstemmed]))


def _language(*texts: str) -> str:
    """Choose `en`, `de` or `zh` for all these texts: compared texts must be stemmed alike."""
    for text in texts:
        language = language_of(text)
        if language == "de":
            return language
        if (language != "en" or "。" in text) and _UNSPACED.search(text):
            return "zh"
    return "en"


def _split(found: list[str], language: str) -> Iterator[str]:
    """Cut Chinese and Japanese into characters and pairs. Names in English text stay whole."""
    for word in found:
        for at, part in enumerate([word] if language == "en" else _UNSPACED.split(word)):
            if at % 2:
                yield from (char for char in part if char not in FUNCTION_WORDS["zh"])
                yield from map("".join, pairwise(part))
            elif part:
                yield part


def _indexed(word: str) -> list[str]:
    if korean.ends_in_hangul(word):
        return korean.stems(word)
    return [stem(word) if _CYRILLIC.match(word) or _ARABIC.match(word) else word]


def _german(found: list[str]) -> list[str]:
    return [stem(word, "de") + _GERMAN for word in found]


@lru_cache
def _function_words(german: bool) -> frozenset[str]:
    """List the stop words. German ones are kept apart, since "war" and "die" are English too."""
    languages = ("de" if german else "en", "ru", "ar")
    return frozenset(word for name in languages for word in words(" ".join(FUNCTION_WORDS[name])))

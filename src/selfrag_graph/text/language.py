"""Which language a text is in, as far as its script and its commonest words tell."""

import re
import unicodedata
from collections import Counter
from functools import lru_cache

_FUNCTION_WORDS = {
    "en": """a about also am an and any are as at be been being but by can could did do does for
        from had has have he her him his how i if in into is it its many may me much must my of on
        or our please s shall she should so some t tell than that the their them then there these
        they this those to us was we were what when where which who whom whose why will with would
        you your""",
    "de": """aber als also am an auch auf aus bei bis bitte das dass dem den der des die diese
        diesem diesen dieser dieses du durch ein eine einem einen einer eines er es für gibt haben
        hat hatte ich ihr ihre im in ist kann können man mein meine mit muss nach oder sein seine
        sich sie sind so über um und uns viel viele vom von wann war waren warum was welche welchem
        welchen welcher welches wem wen wer werden wie wir wird wo wurde wurden zu zum zur""",
    "ru": """а бы был была были было быть в во вы где да для до его ее если есть же за зачем и из
        или им их к как какая какие каким каких какого какое какой когда кого кто ли мне мы на но о
        об он она они оно от по почему при с сколько со так также то у чем что эта эти это этот
        я""",
    "ar": """أن أو أي أين إلى الذي الذين التي إن بين تلك ثم ذلك على عن في قد كان كانت كم كيف لماذا
        ما ماذا متى مع من هذا هذه هل هو هي و""",
    "zh": "了 什 么 吗 呢 和 哪 在 是 的 谁",
}
FUNCTION_WORDS = {language: frozenset(words.split()) for language, words in _FUNCTION_WORDS.items()}

# Words that give a language away. French, Spanish, Italian, Portuguese and Dutch are "other".
_AMBIGUOUS = {"den", "die", "du", "hat", "man", "mit", "um", "von", "war"}
_OTHER = """aux avec ce che combien como cómo cual cuál cuánto dans della een el em est et het il
    las le les los não nel niet para por pour qual quale que qué quel quelle qui sont sur una une
    uma voor wat zijn"""
_TELLTALES = {
    **dict.fromkeys(_OTHER.split(), "other"),
    **dict.fromkeys(FUNCTION_WORDS["de"] - _AMBIGUOUS | {"nicht", "kein", "keine"}, "de"),
    **dict.fromkeys(FUNCTION_WORDS["en"], "en"),
    **dict.fromkeys(FUNCTION_WORDS["en"] & FUNCTION_WORDS["de"] | {"a", "i", "s", "t"}, ""),
}
_SCRIPTS = {"LATIN": "latin", "CYRILLIC": "ru", "ARABIC": "ar", "CJK": "zh"}
_LETTERS_IN_A_CHARACTER = 4
_SAMPLE = 2000

ONLY_ENGLISH = (
    "the local models read only English: use a chat model, or to answer from documents, "
    'use --multilingual (the backend "multilingual")'
)
"""The note on a verdict or a draft that was refused unread. An abstention then names the cause."""


def is_english(text: str) -> bool:
    """False only when the text is plainly in another language.

    A foreign name doesn't make it so: "It is 王小明." is English.
    """
    # A capital marks a name, unless it opens a sentence.
    text = re.sub(r"(?:\A|[.!?]\s+)\w", lambda opening: opening[0].lower(), text[:_SAMPLE])
    words = re.findall(r"[A-Za-z]+\b|[^\W\d_]{1,8}", text)
    english = sum(_TELLTALES.get(word) == "en" for word in words)
    # Polish, Turkish or Swedish has no list of words here, and shows by its accents.
    accented = sum(word.islower() and not word.isascii() for word in words)
    if accented > max(2, english, len(words) / 10):
        return False
    return language_of(text) in ("en", None) or english >= len(words) / 4


def language_of(text: str) -> str | None:
    """`en`, `de`, `ru`, `ar`, `zh` or `other`, or None for too little to tell by.

    All Cyrillic counts as `ru`, and all Arabic script as `ar`.
    """
    return _language_of(text[:_SAMPLE])


@lru_cache(maxsize=1024)
def _language_of(text: str) -> str | None:
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text)
        scripts: Counter[str] = Counter()
        for letter, count in Counter(filter(str.isalpha, text)).items():
            script = _SCRIPTS.get(unicodedata.name(letter, "").partition(" ")[0], "other")
            scripts[script] += count * (_LETTERS_IN_A_CHARACTER if script == "zh" else 1)
        if (script := max(scripts, key=scripts.__getitem__, default="latin")) != "latin":
            return script
    words = re.findall(r"\w+", text)
    # Past a text's first word, a capital marks a name: "Los Angeles", "Der Spiegel".
    votes = Counter(map(_TELLTALES.get, [*map(str.lower, words[:1]), *words[1:]]))
    foreign = max(("de", "other"), key=votes.__getitem__)
    if votes[foreign] > max(1, 2 * votes["en"]):
        return foreign
    return "en" if votes["en"] else None

"""Korean nouns with and without their particles, for keyword search."""

import re
from collections.abc import Iterable, Iterator
from unicodedata import normalize

_PARTICLES = """이 가 은 는 을 를 의 에 에서 에게 께 께서 한테 로 으로 로서 으로서 로써 으로써 와 과
    랑 이랑 하고 도 만 뿐 부터 까지 보다 처럼 같이 만큼 마다 조차 마저 밖에 대로 나 이나 든지 이든지
    라도 이라도 란 이란 라는 이라는 라고 이라고 야 이야 요 들
    다 이다 입니다 입니까 예요 이에요 인 인가 인가요 인지 며 이며 이고 였다 이었다"""
_COMMON_PAIRS = "에는 에도 에서는 에서도 에서의 에게는 로는 으로는 와의 과의 들이 들은 들을 들의"
_ENDING = re.compile(f"(?:{'|'.join(_PARTICLES.split())}){{1,3}}")
_MAX_ENDING = 8


def ends_in_hangul(word: str) -> bool:
    """Takes a word from `words`, which spells each syllable out in its letters."""
    return "\u1100" <= word[-1] <= "\u11ff"


def stems(word: str) -> list[str]:
    """List the word, and each noun that it may be: `학교에서는` gives `학교` among others.

    Only a dictionary could tell `고양이`, a cat, from `고양` and a particle, so both are kept.
    """
    word = normalize("NFC", word)
    ends = range(max(1, len(word) - _MAX_ENDING), len(word))
    return [word, *(word[:end] for end in ends if _ENDING.fullmatch(word, end))]


def with_particles(nouns: Iterable[str]) -> Iterator[str]:
    """Spell each noun as an index holds it that was made without `stems`, and not synced since.

    Such an index has letters where a newer one has syllables, so no chunk is counted twice.
    """
    for noun in nouns:
        for particle in ["", *_PARTICLES.split(), *_COMMON_PAIRS.split()]:
            yield normalize("NFD", noun + particle)

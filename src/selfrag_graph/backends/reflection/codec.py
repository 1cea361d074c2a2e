"""Convert text and reflection tokens to a model's token ids, and back."""

import json
import secrets
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Any

from tokenizers import Tokenizer

from selfrag_graph.backends.reflection.tokens import Piece, Token
from selfrag_graph.errors import InputError

Ids = tuple[int, ...]

SPACED = "selfrag_spaced"
"""A key in the tokenizer's config: true if the model writes "[Relevant] Yes", with the space."""


class Codec:
    """Encode text so that it never becomes a special token. Thread-safe, unlike the tokenizer."""

    def __init__(self, tokenizer: Any, name: str) -> None:
        vocabulary = tokenizer.get_vocab()
        if missing := [token.value for token in Token if token.value not in vocabulary]:
            raise InputError(
                f"{name} lacks the reflection tokens {', '.join(missing)}: "
                f"train it with selfrag train, or prompt it as local:{name}"
            )
        self.ids: dict[Token, int] = {token: vocabulary[token.value] for token in Token}
        self.end: int = tokenizer.eos_token_id
        bos = tokenizer.bos_token_id
        self._start: Ids = (bos,) if tokenizer("a").input_ids[:1] == [bos] else ()
        self._spaced = tokenizer.init_kwargs.get(SPACED, False)
        self._reserved = {*self.ids.values(), *tokenizer.all_special_ids} - {tokenizer.unk_token_id}

        # Text is encoded by a copy without the added tokens, so "[Relevant]" in a passage stays
        # text. Llama's tokenizer adds a space at the start of a string. To avoid that mid-response,
        # a secret marker token is put before the text, and its id is then dropped.
        spec = json.loads(tokenizer.backend_tokenizer.to_str())
        bare: dict[str, Any] = {"added_tokens": [], "truncation": None, "padding": None}
        self._plain = Tokenizer.from_str(json.dumps(spec | bare))
        self._marker = f"<{secrets.token_hex(16)}>"
        self._plain.add_special_tokens([self._marker])

    def prompt(self, text: str) -> Ids:
        return self._start + self._encode(text)

    def passage(self, text: str) -> Ids:
        """Encode text that follows a reflection token, adding no space before it."""
        return self._encode(self._marker + text)[1:]

    def segment(self, text: str) -> Ids:
        """Encode part of the answer, with a space before it if this model writes one."""
        return self.passage(f" {text}" if self._spaced and not text[:1].isspace() else text)

    def tokens(self, *tokens: Token) -> Ids:
        return tuple(self.ids[token] for token in tokens)

    def response(self, pieces: Sequence[Piece]) -> list[tuple[Ids, bool]]:
        """Encode each piece, and say whether it is the text of a passage."""
        encoded, inside = [], False
        for piece in pieces:
            if isinstance(piece, Token):
                encoded.append((self.tokens(piece), False))
                inside = piece is Token.OPEN or (inside and piece is not Token.CLOSE)
            else:
                encoded.append((self.passage(piece) if inside else self.segment(piece), inside))
        return encoded

    def text(self, ids: Iterable[int]) -> str:
        """Decode without special tokens: "Yes.[Fully supported]It is." gives "Yes. It is."."""
        runs = (run for special, run in groupby(ids, self._reserved.__contains__) if not special)
        text = ""
        for segment in (self._plain.decode([*run]) for run in runs):
            joined = text[-1:].isspace() or segment[:1].isspace()
            text += segment if joined else f" {segment}"
        return text.strip()

    def _encode(self, text: str) -> Ids:
        valid = text.encode(errors="replace").decode()
        ids = self._plain.encode(valid, add_special_tokens=False).ids
        marker = self._plain.token_to_id(self._marker)
        return tuple(id for id in ids if id == marker or id not in self._reserved)

"""Questions with `choices`.

A joint call writes one draft: a choice, a blank line, and its reason. Otherwise each passage gets a
draft, each draft is a bare choice, and they vote.
"""

import re
from collections.abc import Sequence
from math import isclose

from selfrag_graph.core.assessment import Assessment
from selfrag_graph.roles import Draft
from selfrag_graph.roles.labels import is_hedged
from selfrag_graph.roles.messages import JointCheck, JointDraft
from selfrag_graph.text.sentences import split_sentences
from selfrag_graph.text.words import words


def checked(choices: list[str]) -> list[str]:
    given = [choice.strip() for choice in choices]
    if len(given) == 1 or not all(given) or len(set(map(str.casefold, given))) < len(given):
        raise ValueError("give two or more, all different and none blank")
    return given


def as_choice(draft: Draft, choices: list[str]) -> Draft:
    """Reduce a draft to the choice that it gives, or to nothing: "By road." becomes "Road"."""
    text = choice_in(draft.text, choices) or ""
    cited = [*dict.fromkeys(at for positions in draft.cites.values() for at in positions)]
    return Draft(
        text=text, used=cited or draft.used, logprob=draft.logprob, finished=draft.finished
    )


def with_reason(said: JointDraft, choices: list[str]) -> JointDraft:
    """Make the choice a sentence of its own, so that it is checked apart from its reason.

    A reply that gives no choice, or finds that the passages disagree, is left to a vote.
    """
    if not (said.draft and said.draft.text):
        return said
    first, _, below = said.draft.text.partition("\n")
    if said.draft.conflict or not (choice := choice_in(first, choices)):
        return JointDraft(note=f"gave no one choice: {said.draft.text!r:.200}")
    reason = below if _plain(first) == _plain(choice) else said.draft.text
    text = f"{choice}\n\n{reason.strip()}".strip()
    cited = sorted({at for positions in said.draft.cites.values() for at in positions})
    cites = {span.text: cited for span in split_sentences(text) if cited}
    draft = said.draft.model_copy(update={"text": text, "cites": cites})
    return said.model_copy(update={"draft": draft})


def settled(said: JointCheck) -> JointCheck:
    """Leave in doubt a choice that passed as a mere label, or for only part of the question."""
    choice, *reason = said.support
    doubted = said.missing or (choice and choice.no_claim)
    support = [None if doubted else choice, *reason]
    utility = None if said.missing else said.utility
    return said.model_copy(update={"support": support, "utility": utility})


def choice_of(draft: Assessment, choices: list[str]) -> str | None:
    """The choice that a draft opens with, if the passages back it."""
    choice = draft.choice(choices) or ""
    claims = [claim for claim in draft.claims if claim.span.start < len(choice)]
    return choice if claims and all(claim in draft.backed for claim in claims) else None


def vote(passed: list[Assessment]) -> tuple[Assessment | None, dict[str, float]]:
    """Sum the scores by choice. Returns the winner's best draft (None on a tie) and the sums."""
    votes = {a.text: sum(b.scores["score"] for b in passed if b.text == a.text) for a in passed}
    first, *tied = [text for text, total in votes.items() if isclose(total, max(votes.values()))]
    return None if tied else next(a for a in passed if a.text == first), votes


def choice_in(text: str, choices: Sequence[str]) -> str | None:
    """The choice that the text is, opens with, or alone names. None when that is in doubt."""
    opening = re.split(r"[.,;:!](?:\s(?!or\b)|$)|\s[-–—(]|\n", text.strip())[0]
    for fold in (str.strip, _folded, _plain):  # so that "C" and "C++" stay apart
        for said in (text, opening):
            same = [choice for choice in choices if fold(choice) == fold(said)]
            if len(same) == 1 and fold(said).strip():
                return same[0]
    said = _plain(text)
    named = [choice for choice in choices if len(choice) > 3 and _plain(choice) in said]
    longest = max(named, key=len, default=None)
    rest = said.replace(_plain(longest), " ") if longest else ""
    doubted = is_hedged(rest) or any(_plain(choice) in rest for choice in choices)
    return None if doubted else longest


def _folded(text: str) -> str:
    return text.strip(" .*\"'").casefold()


def _plain(text: str) -> str:
    return f" {' '.join(words(text.casefold()))} "

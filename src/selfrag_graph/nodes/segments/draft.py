"""What does each passage add to each path?"""

from selfrag_graph.base.passage import Passage
from selfrag_graph.base.sync_async import Steps
from selfrag_graph.core.assessment import draftable, evidence_in, growing, segments_of
from selfrag_graph.core.claims import candidate_from
from selfrag_graph.core.policy import Policy
from selfrag_graph.core.state import Candidate, Path, State, questions_to_rate
from selfrag_graph.nodes._plumbing.run import Node, NodeRun, stock_node
from selfrag_graph.nodes._plumbing.writing import write
from selfrag_graph.roles import Draft, WriterLike, as_writer
from selfrag_graph.text.sentences import extended, split_sentences, steps_in


def draft_segment(writer: WriterLike, *, instructions: str | None = None) -> Node:
    """Adds to `beam` a longer path for each passage that adds something. It starts the beam too."""
    role = as_writer("writer", writer)

    def logic(state: State, run: NodeRun) -> Steps[State]:
        candidates, beam = state.get("candidates", []), [p.copy() for p in state.get("beam", [])]
        if not growing(state):
            # The empty draft records that these passages have been offered.
            candidates = [*candidates, candidate_from(Draft(text=""), draftable(state))]
            beam = [_start(candidates[-1])]

        going = {at: path for at, path in enumerate(beam) if path["step"] != "end"}
        earlier = {at: segments_of(path, state, run.policy) for at, path in going.items()}
        offers = [(at, offer) for at in earlier for offer in _offers(beam[at], state, run.policy)]
        requests = [
            run.request(
                passages=offer, earlier=earlier[at], one_sentence=True, instructions=instructions
            )
            for at, offer in offers
        ]
        drafts = yield from write(role, requests, run)

        longer = []
        for at in earlier:
            own = [(o, draft) for (i, o), draft in zip(offers, drafts, strict=True) if i == at]
            beam[at], children = _extensions(beam[at], at, own, run.policy)
            longer += children
        # Calls are kept back, so that what has been written can still be rated.
        reserved = len(questions_to_rate(state | run.update))
        return {"candidates": candidates, "beam": [*beam, *longer], "reserved": reserved}

    return stock_node("draft_segment", logic)


def _start(empty: Candidate) -> Path:
    return {
        **empty,
        "used": [],
        "step": "retrieve",
        "next": empty["offered"],
        "spent": [],
        "parent": None,
        "score": None,
    }


def _offers(path: Path, state: State, policy: Policy) -> list[list[Passage]]:
    """Pick the passages to write the next sentence from: the last search's, then the best held."""
    held = evidence_in(state)
    if path["step"] == "no":
        return [[]]
    if not path["text"] or path["step"] == "continue":
        return [[held[key]] for key in path["next"]]
    keys = [key for key in dict.fromkeys([*path["next"], *held]) if key not in path["spent"]]
    relevant = [key for key in keys if held[key].grade in ("relevant", "partial")]
    return [[held[key]] for key in relevant[: policy.top_k]]


def _extensions(
    path: Path, position: int, drafts: list[tuple[list[Passage], Draft]], policy: Policy
) -> tuple[Path, list[Path]]:
    """Extend a path by each draft that adds to it. Returns the updated path, and the longer ones.

    Numbered steps go in order. If the path has step 1 and a draft offers step 3, only step 2 may
    follow, and the path counts as unfinished without it.
    """
    so_far = path["text"]
    due = [0, *steps_in(so_far)][-1] + 1
    new = [(offer, draft, _unsaid(draft.text, so_far, due)) for offer, draft in drafts]
    listing = due > 1 and any(step >= due for *_, text in new for step in steps_in(text)[:1])
    spent, longer, cut = [*path["spent"]], [], path.get("incomplete", False)
    for offer, draft, text in new:
        if steps_in(text)[:1] not in ([[due]] if listing else [[], [1]]):
            continue
        if text and draft.finished and len(f"{so_far} {text}".split()) <= policy.max_words:
            longer.append((offer, draft.model_copy(update={"text": text})))
        else:
            spent, cut = spent + [passage.key for passage in offer], cut or bool(text and so_far)
    finished = not (listing or so_far.endswith(":"))
    path = path | {"spent": spent, "finished": finished, "incomplete": cut}
    return path, [_longer(path, position, offer, draft) for offer, draft in longer]


def _unsaid(text: str, so_far: str, due: int) -> str:
    """Drop the opening sentences that the path has word for word. Writers often start over."""
    said = [span.text.split() for span in split_sentences(so_far)]
    for span in split_sentences(text):
        ahead = any(step >= due for step in steps_in(text[span.lead : span.end]))
        if ahead or span.text.split() not in said:
            return text[span.lead :].strip()
    return ""


def _longer(path: Path, position: int, offer: list[Passage], draft: Draft) -> Path:
    """A sentence written without evidence cites none, and is checked against all the path's."""
    keys = [passage.key for passage in offer]
    used = list(dict.fromkeys([*path["used"], *keys]))
    logprob, length = draft.logprob, len(draft.text.split())
    if logprob is not None and path["logprob"] is not None:
        before = len(path["text"].split())
        logprob = (path["logprob"] * before + logprob * length) / (before + length)
    return {
        **path,
        "text": extended(path["text"], draft.text),
        "offered": used,
        "used": used,
        "cites": path["cites"] | {span.text: keys or used for span in split_sentences(draft.text)},
        "logprob": logprob,
        # Until the writer is asked again, a lone step may have more to follow.
        "finished": draft.final or not (len(steps_in(draft.text)) == 1 or draft.text[-1] == ":"),
        "conflict": path["conflict"] or draft.conflict,
        "incomplete": bool(path.get("incomplete") or draft.incomplete),
        "contradicts": path.get("contradicts", {}) | (draft.contradicts or {}),
        "step": "end" if draft.final else "gate",
        "next": keys,
        "parent": position,
        "score": None,
    }

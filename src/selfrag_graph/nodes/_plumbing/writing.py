"""Ask a writer or a rewriter."""

from selfrag_graph.base.sync_async import Steps
from selfrag_graph.nodes._plumbing import closed_sets, streaming
from selfrag_graph.nodes._plumbing.run import NodeRun
from selfrag_graph.nodes.parts import split_into
from selfrag_graph.roles import Draft, Request, Role


def write(
    role: Role[Draft], requests: list[Request], run: NodeRun, *, reserve: int = 0
) -> Steps[list[Draft]]:
    """Get the drafts, and note them in the trace. A draft may split the question into parts."""
    # Rival drafts, and the sentences that a beam tries, would make no text to follow.
    streams = role.name == "writer" and len(requests) == 1 and not requests[0].one_sentence
    if streams:
        requests = [streaming.watching(requests[0], run)]
    drafts = yield from run.ask(role, requests, reserve=reserve)
    if streams:
        streaming.show(drafts[0].text.strip(), run)
    for draft, request in zip(drafts, requests, strict=True):
        parts = draft.parts or (role.split(request.question) if role.split else [])
        run.update = split_into(parts, run.state) | run.update
    run.note(drafts=[draft.record() for draft in drafts])
    if role.name != "writer":
        return drafts
    run.note(offered=[[passage.key for passage in request.passages] for request in requests])
    choices = run.state.get("options")
    return [closed_sets.as_choice(draft, choices) for draft in drafts] if choices else drafts

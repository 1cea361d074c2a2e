"""With `stream_drafts`, send a draft as it is written.

The `draft` events since the last `withdrawn`, joined, are always the state's `shown`.
"""

from selfrag_graph.events import DraftText, Withdrawn
from selfrag_graph.nodes._plumbing.run import NodeRun, send
from selfrag_graph.roles import Request


def watching(request: Request, run: NodeRun) -> Request:
    """The request, with a function that its writer can call as the text grows."""

    def show_so_far(text: str) -> None:
        if not _shown(run).startswith(text):  # a retry may be on its way back to the same words
            show(text, run)

    return request.model_copy(update={"on_text": show_so_far}) if _allowed(run) else request


def show(text: str, run: NodeRun) -> None:
    if not _allowed(run):
        return
    if not text.startswith(_shown(run)):
        withdraw(run)
    if added := text[len(_shown(run)) :]:
        send(DraftText(type="draft", text=added, checked=False))
        run.update["shown"] = text


def withdraw(run: NodeRun) -> None:
    if shown := _shown(run):
        send(Withdrawn(type="withdrawn", text=shown))
        run.update["shown"] = ""


def _allowed(run: NodeRun) -> bool:
    """What waits for a reviewer must not reach the asker first.

    Once a part of the question is answered, its draft stays, and other parts' aren't streamed.
    Nor is a choice, which is reduced to its own wording afterwards.
    """
    held_back = run.policy.review != "never" or run.state.get("found") or run.state.get("options")
    return run.policy.stream_drafts and not held_back


def _shown(run: NodeRun) -> str:
    return run.update.get("shown", run.state.get("shown", ""))

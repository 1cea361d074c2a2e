"""Send events to `stream_mode="custom"`, and with `stream_drafts` a draft as it is written."""

from selfrag_graph.core.context import runtime
from selfrag_graph.core.state import State
from selfrag_graph.events import DraftText, Event, Withdrawn
from selfrag_graph.roles import Request


def send(event: Event) -> None:
    if running := runtime():
        running.stream_writer(event)


class DraftStream:
    """The `draft` events since the last `withdrawn`, joined, are always `shown`.

    Once a part of the question is answered, its draft stays, and other parts' aren't streamed.
    """

    def __init__(self, state: State) -> None:
        policy = state.get("policy") or {}
        # What waits for a reviewer must not reach the asker first.
        allowed = policy.get("stream_drafts") and policy.get("review", "never") == "never"
        self._on = bool(allowed) and not state.get("found")
        self.shown = state.get("shown", "")

    def watching(self, request: Request) -> Request:
        """The request, with a function that its writer can call as the text grows."""
        return request.model_copy(update={"on_text": self._show_so_far}) if self._on else request

    def show_finished(self, text: str) -> None:
        if not self._on:
            return
        if not text.startswith(self.shown):
            self.withdraw()
        if text != self.shown:
            send(DraftText(type="draft", text=text[len(self.shown) :], checked=False))
            self.shown = text

    def withdraw(self) -> None:
        if self.shown:
            send(Withdrawn(type="withdrawn", text=self.shown))
            self.shown = ""

    def _show_so_far(self, text: str) -> None:
        if not self.shown.startswith(text):  # a retry may be on its way back to the same words
            self.show_finished(text)

"""What `calibrate` proved of a policy, and whether that still covers a run."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from selfrag_graph import migrations
from selfrag_graph.core.fingerprint import TOLERATED, Fingerprint, fingerprint_of

Share = Annotated[float, Field(ge=0, le=1)]


class Certificate(BaseModel):
    """With this `certainty`, at most `max_error` of the answers from documents are wrong."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    max_error: Share
    certainty: Share
    questions: int
    """How many it was tested on. It gave `answers` of them an answer, and `wrong` a wrong one."""
    answers: int
    wrong: int
    stated_labels: bool
    """Whether any judge then gave a bare label, without probabilities."""
    setup: dict[str, Any]
    """The graph, each role's models and prompts, and the policy's fields, as they were then."""
    covers: str | None = None
    """Says so if it was tested on model-written questions, and so doesn't cover real users'."""
    documents: Fingerprint | None = Field(default=None, repr=False)
    """The text that was searched, if that was a `Corpus`."""

    def standing(self, setup: dict[str, Any], retriever: object | None) -> dict[str, Any]:
        """Say how it stands for a run, as fields for the trace.

        `documents` tells how much of the text has changed, or why that can't be known.
        `uncertified` is there only if the run isn't covered, and says why.

        Args:
            setup: The run's graph and models, the policy's `settings`, and the call's `filter`.
            retriever: The graph's. A corpus is read once each time that it has changed.
        """
        then = migrations.certified_setup(self.setup, setup)
        then = then and dict.fromkeys(["call_instructions", "search", "max_steps"]) | then
        faults = [*changes(then, setup).values()]
        share, documents = self._change_in(retriever)
        faults += [documents] if share >= TOLERATED else []
        return {"documents": documents} | ({"uncertified": "; ".join(faults)} if faults else {})

    def _change_in(self, retriever: object | None) -> tuple[float, str]:
        unknown = "whether the documents have changed can't be known"
        if self.documents is None:
            return 0, f"{unknown}: the certificate has no record of them"
        if (now := fingerprint_of(retriever, self.setup.get("filter"))) is None:
            return 0, f"{unknown}: the retriever is not a corpus's"
        share = self.documents.changed(now)
        amount = f"{100 * share:.3g}%" if share else "none"
        return share, f"{amount} of the documents' text has changed, gone or been added"


def changes(then: dict[str, Any], now: dict[str, Any]) -> dict[str, str]:
    """Say what has changed in a configuration: `{"top_k": "top_k was 5 and is 2"}`."""
    changed = [name for name in then if now.get(name) != then[name]]
    return {name: f"{name} was {then[name]!r} and is {now.get(name)!r}" for name in changed}

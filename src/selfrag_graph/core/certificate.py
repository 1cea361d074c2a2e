"""What `calibrate` proved of a policy, and whether that still covers a run."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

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

    def differences(self, now: dict[str, Any]) -> str:
        """Say how a run's setup differs from the one that was certified. Empty if it doesn't."""
        then = self.setup
        if then and now.keys() & {"joint_draft", "joint_check"}:
            then = {"calls": "separate", **then}  # an older certificate doesn't name it
        changed = [name for name in then if now.get(name) != then[name]]
        return "; ".join(f"{name} was {then[name]!r} and is {now.get(name)!r}" for name in changed)

"""What a reviewer was shown, read from the thread's checkpoints.

A graph inside another starts afresh for each question, so its own state can't tell it that an
earlier answer on the thread was left waiting.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

from langchain_core.runnables import RunnableConfig, RunnableLambda, ensure_config
from langgraph.checkpoint.base import CheckpointTuple
from langgraph.constants import START
from langgraph.types import Interrupt

from selfrag_graph.base.sync_async import Steps, call
from selfrag_graph.core.state import Json

# LangGraph has no public names for these. Without them, a reviewer is asked twice.
_CHECKPOINTER, _RESUMED_BY_ID = "__pregel_checkpointer", "__pregel_resume_map"
_CHECKPOINTS_READ = 200


class Pause(NamedTuple):
    shown: Json | None
    """What the running node last paused with. None if it hasn't, as after an edit of the state."""
    in_doubt: bool
    """Whether the decision may be meant for an earlier answer, which was never decided on."""


def last_pause(proposal: Json) -> Steps[Pause]:
    config = ensure_config()["configurable"]
    if (saver := config.get(_CHECKPOINTER)) is None:
        return Pause(None, in_doubt=True)

    async def aread(at: RunnableConfig) -> Any:
        return await saver.aget_tuple(at)

    read = RunnableLambda(lambda at: saver.get_tuple(at), aread, name="pauses")
    root = {"checkpoint_ns": "", "checkpoint_id": config["checkpoint_map"][""]}
    later = yield from call(read, {"configurable": {"thread_id": config["thread_id"], **root}})
    own = [pause for task, pause in _reviews(later) if task in config["checkpoint_ns"]]
    for key in ("question", "answer", "passages"):  # one task may wait on several answers
        own = own if len(own) == 1 else [p for p in own if p.value[key] == proposal[key]]
    if not own or own[0].value["question"] != proposal["question"]:
        return Pause(None, in_doubt=True)
    shown = own[0].value
    if own[0].id in (config.get(_RESUMED_BY_ID) or ()):
        return Pause(shown, in_doubt=False)
    for _ in range(_CHECKPOINTS_READ):
        if not (earlier := later.parent_config and (yield from call(read, later.parent_config))):
            break
        if any(_reviews(earlier)):
            edited = later.metadata.get("source") == "update"
            return Pause(shown, in_doubt=edited or _inputs(earlier) != _inputs(later))
        later = earlier
    return Pause(shown, in_doubt=False)


def _reviews(saved: CheckpointTuple | None) -> Iterator[tuple[str, Interrupt]]:
    """The answers that waited at a checkpoint, each with the id of its task."""
    for task, channel, pauses in (saved and saved.pending_writes) or []:
        for pause in pauses if channel == "__interrupt__" else ():
            value = getattr(pause, "value", None)
            if isinstance(value, dict) and value.keys() >= {"question", "answer", "passages"}:
                yield task, pause


def _inputs(saved: CheckpointTuple) -> Any:
    """This changes with each new input, and not on a resume."""
    return saved.checkpoint["channel_versions"].get(START)

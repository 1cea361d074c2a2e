"""A question as the caller gives it, validated."""

from typing import Any

from langchain_core.messages import BaseMessage, convert_to_messages
from pydantic import BaseModel, field_validator

from selfrag_graph.base.passage import Passage
from selfrag_graph.core.state import State
from selfrag_graph.errors import InputError, validating
from selfrag_graph.nodes._plumbing.closed_sets import Choices
from selfrag_graph.roles.messages import Message

_ROLES = {"human": "user", "ai": "assistant"}


class Given(BaseModel):
    question: str
    history: list[Message] | None = None
    passages: list[Passage] | None = None
    choices: Choices = None
    from_messages: bool = False

    @field_validator("question")
    @classmethod
    def _not_blank(cls, question: str) -> str:
        if not question.strip():
            raise ValueError("it is empty; ask something")
        return question

    @field_validator("history", mode="before")
    @classmethod
    def _accept_messages(cls, history: Any) -> Any:
        """Plain `{"role", "content"}` dicts stay as they are. Others are read as `messages` are."""
        rich = isinstance(history, list) and any(map(_is_rich, history))
        return _turns(history) if rich else history


def given_in(state: State) -> Given:
    """`messages` that end with the user's take the place of `question` and `history`."""
    fields: dict[str, Any] = {**state}
    turns = _turns(state.get("messages") or [])
    if turns and turns[-1]["role"] == "user":
        fields |= {"question": turns[-1]["content"], "from_messages": True}
        fields |= {"history": turns[:-1]} if turns[:-1] else {}
    if "question" not in fields:
        raise InputError(
            'invalid input: it has neither "question" nor messages that end with the user\'s. '
            "To resume, give the thread that is waiting"
        )
    with validating("input"):
        return Given.model_validate(fields)


def _is_rich(message: Any) -> bool:
    if isinstance(message, dict):
        return "tool_calls" in message or not isinstance(message.get("content", ""), str)
    return isinstance(message, BaseMessage | tuple)


def _turns(messages: Any) -> list[dict[str, str]]:
    """What the user and the assistant said, without system messages and tool calls."""
    try:
        read = convert_to_messages(messages if isinstance(messages, list) else [messages])
    except (ValueError, NotImplementedError, KeyError) as error:
        raise InputError(f"invalid input: messages: {str(error).splitlines()[0]}") from None
    said = [m for m in read if m.type == "human" or (m.type == "ai" and m.text)]
    return [{"role": _ROLES[message.type], "content": str(message.text)} for message in said]

"""The chat backend."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from langchain_core.runnables import Runnable

from selfrag_graph import migrations
from selfrag_graph.backends.chat.client import Client, is_chat_model
from selfrag_graph.backends.chat.joint_check import check_jointly
from selfrag_graph.backends.chat.joint_draft import draft_jointly
from selfrag_graph.backends.chat.judge import ChatJudge
from selfrag_graph.backends.chat.prompts import PROMPTS, USED_BY, Prompt
from selfrag_graph.backends.chat.rendering import as_judged
from selfrag_graph.backends.chat.writer import rewrite, write
from selfrag_graph.base.passage import digest
from selfrag_graph.base.sync_async import Stepwise
from selfrag_graph.errors import InputError
from selfrag_graph.models import MAX_CONCURRENCY
from selfrag_graph.roles import Draft, Judge, JudgeName, Role, Writer, WriterName
from selfrag_graph.roles.base import Joint, per_request
from selfrag_graph.roles.messages import JointCheck, JointDraft


class ChatBackend:
    """Play every role with one LangChain chat model.

    Args:
        model: The chat model.
        prompts: Replacements for entries of `PROMPTS`.
        retries: Further tries after a timeout, a dropped connection, a 429 or a 5xx, in place of
            the model's own `max_retries`. 0 leaves the model as it is.
        max_concurrency: The most calls in flight, over all questions.
    """

    def __init__(
        self,
        model: Runnable[Any, Any],
        *,
        prompts: Mapping[str, Prompt] | None = None,
        retries: int = 0,
        max_concurrency: int = MAX_CONCURRENCY,
    ) -> None:
        if not is_chat_model(model):
            raise InputError(f"ChatBackend takes a chat model, not {type(model).__name__}")
        self._prompts = {**PROMPTS, **(prompts or {})}
        for name, prompt in self._prompts.items():
            if name not in PROMPTS:
                raise InputError(f"unknown prompt {name!r}: use {', '.join(PROMPTS)}")
            if not isinstance(prompt, Prompt):
                raise InputError(f"the prompt {name!r} must be a Prompt(version, system, ask)")
        if max_concurrency < 1:
            raise InputError(f"max_concurrency must be at least 1, not {max_concurrency}")
        self._client = Client(model, retries, max_concurrency)
        draft = partial(draft_jointly, self._client, self._prompts)
        check = partial(check_jointly, self._client, self._prompts["joint_check"])
        self._joint = Joint(
            draft=self._role("joint_draft", per_request(draft, "writer", JointDraft())),
            check=self._role(
                "joint_check",
                per_request(check, "support", JointCheck()),
                reads=partial(as_judged, "support"),
            ),
        )

    def judge(self, name: JudgeName) -> Judge:
        judge = ChatJudge(name, self._client, self._prompts)
        joint = self._joint_for(name)
        return self._role(
            name,
            Stepwise(judge.judge_all, name, traced=False),
            groups=True,
            reads=partial(as_judged, name),
            joint=joint,
        )

    def writer(self, name: WriterName) -> Writer:
        logic = partial(write if name == "writer" else rewrite, self._client, self._prompts)
        whole = per_request(logic, name, Draft(text=""))
        return self._role(name, whole, drafts="pooled", joint=self._joint_for(name))

    def _joint_for(self, name: str) -> Joint | None:
        """A role with a prompt of the user's keeps its own call.

        So does each role of a model in this process, which reads a label from one forward pass,
        and of a fake one, whose script has a reply for each role.
        """
        usual = all(self._prompts[prompt] == PROMPTS[prompt] for prompt in USED_BY[name])
        return self._joint if usual and self._client.remote and not self._client.scripted else None

    def _role(self, name: str, whole: Runnable[Any, Any], **options: Any) -> Role[Any]:
        """Its identity names the model and its own prompts, so another role's may change."""
        wording = digest(repr([self._prompts[prompt] for prompt in USED_BY[name]]))[:8]
        identity = f"{self._client.identity}, prompts {migrations.prompts(wording)}"
        remote, cacheable = self._client.remote, not self._client.configurable
        return Role(whole, identity=identity, remote=remote, cacheable=cacheable, **options)

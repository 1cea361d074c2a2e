"""What works in one place works in the others."""

import asyncio

import numpy as np
import pytest
from langchain_core.documents import Document
from langchain_core.runnables import RunnableLambda
from langgraph.checkpoint.memory import InMemorySaver

from selfrag_graph import Stepper, build_graph, check, evaluate
from selfrag_graph.testing import FakeBackend
from tests.fakes import QUESTION, REFUNDS, Script

HI, HELLO = {"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}
IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AA=="}}
CALL = {"id": "1", "type": "function", "function": {"name": "look", "arguments": "{}"}}
RESULT = {"role": "tool", "tool_call_id": "1", "content": "Sunny"}


@pytest.mark.parametrize(
    "history",
    [
        [HI | {"content": [{"type": "text", "text": "Hi"}]}, HELLO],
        [HI | {"content": [IMAGE, {"type": "text", "text": "Hi"}]}, HELLO | {"content": ["Hello"]}],
        [HI, HELLO | {"content": None, "tool_calls": [CALL]}, RESULT, HELLO],
        [HI, HELLO | {"content": "", "tool_calls": [CALL]}, RESULT, HELLO],
    ],
)
def test_history_takes_what_messages_take(history):
    script = Script()
    assert script.run(QUESTION | {"history": history})["status"] == "supported"
    assert [message.model_dump() for message in script.asked["gate"][0].history] == [HI, HELLO]


@pytest.mark.parametrize(
    "passage",
    [
        {"id": np.int64(7), "text": REFUNDS, "metadata": {"score": np.float32(0.5)}},
        Document(REFUNDS, id="7", metadata={"score": np.float16(0.5)}),
    ],
)
@pytest.mark.parametrize("how", ["invoke", "ainvoke"])
def test_numpy_values_in_the_callers_passages_are_checkpointed(passage, how):
    graph = Script([], options={"checkpointer": InMemorySaver()}).graph
    run = getattr(graph, how)(QUESTION | {"passages": [passage]}, {"thread_id": "1"})
    [held] = (asyncio.run(run) if how == "ainvoke" else run)["passages"]
    assert (held["id"], held["metadata"]) == ("7", {"score": 0.5})


async def approve(request):
    await asyncio.sleep(0)
    return "full"


async def search(query, filter):
    return [REFUNDS]


@pytest.mark.parametrize("judge", [approve, RunnableLambda(approve)])
def test_async_roles_and_retrievers_work_where_the_call_is_sync(judge):
    graph = build_graph(search, FakeBackend(), support=judge)
    assert evaluate(graph, [QUESTION | {"answers": ["5 days"]}]).graphs["selfrag"].right.value == 1
    assert Stepper(graph, QUESTION).finish().status == "supported"
    assert check("Pigs fly.", [REFUNDS], judge=judge)[0].support == "full"


async def test_a_stepper_takes_an_async_role_inside_a_running_loop_as_in_a_notebook():
    graph = build_graph(search, FakeBackend(), support=approve)
    assert Stepper(graph, QUESTION).finish().status == "supported"

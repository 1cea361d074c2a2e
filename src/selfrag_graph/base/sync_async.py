"""Logic written once, for both `invoke` and `ainvoke`.

The logic is a generator. It yields a `Call` wherever it needs a runnable, and gets the outputs back
or the exception raised at that point. `Stepwise` drives it with `batch` or with `abatch`.
"""

import asyncio
import threading
from collections.abc import Callable, Generator, Sequence
from functools import cache
from typing import Any, NamedTuple, TypeVar, cast

from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda
from langchain_core.runnables.config import var_child_runnable_config

In = TypeVar("In")
Out = TypeVar("Out")

# The default pool has a thread per core or so, which would send a batch in several waves.
_MAX_CONCURRENCY = 256
_STARTING = threading.Lock()


class Call(NamedTuple):
    runnable: Runnable[Any, Any]
    inputs: list[Any]

    async def make(self, config: RunnableConfig, *, blocking: bool) -> list[Any]:
        most = config.get("max_concurrency") or _MAX_CONCURRENCY
        # The tag keeps the tokens of any model below, a user's too, out of the user's stream.
        config = {**config, "max_concurrency": most, "tags": ["nostream"]}
        if not blocking:
            return await self.runnable.abatch(self.inputs, config)
        if len(self.inputs) == 1:
            return [self.runnable.invoke(self.inputs[0], config)]
        return self.runnable.batch(self.inputs, config)


Steps = Generator[Call, list[Any], Out]
Logic = Callable[[In], Steps[Out] | Out]


def call_each(runnable: Runnable[In, Out], inputs: Sequence[In]) -> Steps[list[Out]]:
    """Run all the inputs side by side. Logic of our own goes on in the caller's driver."""
    if not inputs:
        return []
    if whole := vars(runnable).get("whole"):  # a role, which takes its batch as one input
        return list((yield from call(whole, list(inputs))))
    if len(inputs) == 1 and isinstance(runnable, Stepwise) and not runnable.traced:
        output: Any = yield from settle(runnable.logic(inputs[0]))
        return [output]
    return (yield Call(runnable, list(inputs)))


def call(runnable: Runnable[In, Out], input: In) -> Steps[Out]:
    return (yield from call_each(runnable, [input]))[0]


def side_by_side(*logics: Steps[Out]) -> Steps[list[Out]]:
    return call_each(Stepwise(lambda steps: steps, "steps", traced=False), logics)


def settle(outcome: Steps[Out] | Out) -> Steps[Out]:
    """Run logic to its value, whether it is a generator of calls or a plain result."""
    if isinstance(outcome, Generator):
        return (yield from outcome)
    return outcome


class Stepwise(Runnable[In, Out]):
    """A runnable whose logic is a generator of calls, or a plain function that makes none."""

    def __init__(self, logic: Logic[In, Out], name: str, *, traced: bool = True) -> None:
        self.logic = logic
        self.name = self.__name__ = name
        self.traced = traced
        """Whether it shows to callbacks as a run of its own. The calls that it makes always do."""

    def invoke(self, input: In, config: RunnableConfig | None = None, **kwargs: Any) -> Out:
        if self.traced:
            return self._call_with_config(cast(Any, self._block_on), input, config)
        return self._block_on(input, config or {})

    async def ainvoke(self, input: In, config: RunnableConfig | None = None, **kwargs: Any) -> Out:
        if self.traced:
            return await self._acall_with_config(cast(Any, self._drive), input, config)
        return await self._drive(input, config or {})

    def _block_on(self, input: In, config: RunnableConfig) -> Out:
        """Blocking calls never suspend the driver, so it needs no event loop."""
        try:
            self._drive(input, config, blocking=True).send(None)
        except StopIteration as done:
            return cast(Out, done.value)
        raise AssertionError("a blocking call was suspended")

    async def _drive(self, input: In, config: RunnableConfig, *, blocking: bool = False) -> Out:
        token = var_child_runnable_config.set(config or var_child_runnable_config.get())
        try:
            steps = settle(self.logic(input))
            step = next(steps)
            while True:
                try:
                    outputs = await step.make(config, blocking=blocking)
                except Exception as error:
                    step = steps.throw(error)
                else:
                    step = steps.send(outputs)
        except StopIteration as done:
            return cast(Out, done.value)
        finally:
            var_child_runnable_config.reset(token)


def as_runnable(function: Any, name: str | None = None) -> Runnable[Any, Any]:
    """Wrap a user's function, so that an async one works under `invoke` too."""
    wrapped = function if isinstance(function, Runnable) else RunnableLambda(function, name=name)
    if not isinstance(wrapped, RunnableLambda) or hasattr(wrapped, "func"):
        return wrapped

    def wait_for(input: Any, config: RunnableConfig) -> Any:
        with _STARTING:
            loop = _background_loop()
        return asyncio.run_coroutine_threadsafe(wrapped.ainvoke(input, config), loop).result()

    return RunnableLambda(wait_for, wrapped.afunc, name=wrapped.get_name())


@cache
def _background_loop() -> asyncio.AbstractEventLoop:
    """One loop for all calls: a notebook's own is busy, and async clients stay bound to theirs."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop

"""Logic written once, for both `invoke` and `ainvoke`.

The logic is a generator. It yields a `Call` wherever it needs a runnable, and gets the outputs back
or the exception raised at that point. `Stepwise` drives it with `batch` or with `abatch`.
"""

import asyncio
import threading
from collections.abc import Callable, Generator, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple, TypeVar, cast

from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda

In = TypeVar("In")
Out = TypeVar("Out")


class Call(NamedTuple):
    runnable: Runnable[Any, Any]
    inputs: list[Any]
    options: Mapping[str, Any]

    def configure(self, config: RunnableConfig) -> RunnableConfig:
        # The default pool has a thread per core or so, which would send a batch in several waves.
        most = config.get("max_concurrency") or _MAX_CONCURRENCY
        # The tag keeps the tokens of any model below, a user's too, out of the user's stream.
        return {**config, "max_concurrency": most, "tags": ["nostream"]}


_MAX_CONCURRENCY = 256
_STARTING = threading.Lock()

Steps = Generator[Call, list[Any], Out]
Logic = Callable[[In], Steps[Out] | Out]


def call_each(runnable: Runnable[In, Out], inputs: Sequence[In]) -> Steps[list[Out]]:
    """Run all the inputs side by side."""
    return (yield Call(runnable, list(inputs), {})) if inputs else []


def call(runnable: Runnable[In, Out], input: In, **options: Any) -> Steps[Out]:
    outputs: list[Out] = yield Call(runnable, [input], options)
    return outputs[0]


class Stepwise(Runnable[In, Out]):
    """A runnable whose logic is a generator of calls, or a plain function that makes none."""

    def __init__(self, logic: Logic[In, Out], name: str, *, traced: bool = True) -> None:
        self.logic = logic
        self.name = name
        self._traced = traced
        """Whether it shows to callbacks as a run of its own. The calls that it makes always do."""

    def invoke(self, input: In, config: RunnableConfig | None = None, **kwargs: Any) -> Out:
        if not self._traced:
            return _drive(input, config or {}, self.logic)
        return self._call_with_config(cast(Any, _drive), input, config, logic=self.logic)

    async def ainvoke(self, input: In, config: RunnableConfig | None = None, **kwargs: Any) -> Out:
        if not self._traced:
            return await _adrive(input, config or {}, self.logic)
        return await self._acall_with_config(cast(Any, _adrive), input, config, logic=self.logic)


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


def _drive(input: In, config: RunnableConfig, logic: Logic[In, Out]) -> Out:
    steps = settle(logic(input))
    try:
        step = next(steps)
        while True:
            try:
                out = step.runnable.batch(step.inputs, step.configure(config), **step.options)
            except Exception as error:
                step = steps.throw(error)
            else:
                step = steps.send(out)
    except StopIteration as done:
        return done.value  # type: ignore[no-any-return]


async def _adrive(input: In, config: RunnableConfig, logic: Logic[In, Out]) -> Out:
    steps = settle(logic(input))
    try:
        step = next(steps)
        while True:
            try:
                out = await step.runnable.abatch(
                    step.inputs, step.configure(config), **step.options
                )
            except Exception as error:
                step = steps.throw(error)
            else:
                step = steps.send(out)
    except StopIteration as done:
        return done.value  # type: ignore[no-any-return]


def settle(outcome: Steps[Out] | Out) -> Steps[Out]:
    """Run logic to its value, whether it is a generator of calls or a plain result."""
    if isinstance(outcome, Generator):
        return (yield from outcome)
    return outcome

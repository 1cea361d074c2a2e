"""The graph that `ask`'s options describe. `eval`, `calibrate`, `chat` and `mcp` share them."""

import sqlite3
import sys
from argparse import Namespace
from importlib import import_module
from pathlib import Path
from typing import Any, get_args

from langchain_core.runnables import Runnable
from langgraph.cache.sqlite import SqliteCache

from selfrag_graph.backends.resolve import Resolver
from selfrag_graph.backends.specs import base_urls, is_light, takes_model_kwargs
from selfrag_graph.cli.options import filter_from, model_kwargs_from, pair, policy_from
from selfrag_graph.core.result import Answer
from selfrag_graph.errors import InputError, validating
from selfrag_graph.graphs import build_graph, build_long_graph, build_plain_graph
from selfrag_graph.retrievers.search import RetrieverLike
from selfrag_graph.roles import JudgeName, WriterName

_JUDGES, _WRITERS = get_args(JudgeName), get_args(WriterName)


class Assembly:
    """Whatever can be refused is refused here, before the slow work of indexing."""

    def __init__(self, args: Namespace) -> None:
        self._args = args
        self.policy = policy_from(args) if args.policy or args.set else None
        self.context: dict[str, Any] = {"filter": filter_from(args)}
        if self.policy:
            self.context["policy"] = self.policy
            if self.policy.review != "never" and args.command not in ("eval", "calibrate"):
                raise InputError(
                    "review waits for a person, so it needs Python: --set review=never"
                )
        builders = {"short": build_graph, "long": build_long_graph, "plain": None}
        if (name := args.graph) not in builders and ":" not in name:
            raise InputError(f"unknown graph {name!r}: use short, long, plain or MODULE:NAME")
        self._build = builders[name] if name in builders else imported(name, "graph")
        self.sealed = isinstance(self._build, Runnable)
        """Whether the graph came compiled, with a retriever and models of its own."""
        specs = self._specs() if not self.sealed or args.command == "mcp" else {}
        resolver = resolver_for({*specs.values()}, args, max_concurrency=args.max_concurrency)
        self.roles = {role: resolver.role(role, spec) for role, spec in specs.items()}
        self.light = args.graph in builders and all(map(is_light, specs.values()))
        """Whether the graph is ours and runs only the small local models."""

    def graph(self, retriever: RetrieverLike) -> Runnable[Any, Any]:
        if self._build is None:
            return self.baseline(retriever)
        if isinstance(self._build, Runnable):
            return self._build
        options = {"instructions": self._args.instructions, "domain": self._args.domain}
        options |= {"cache": _cache(self._args.cache)} if self._args.cache else {}
        built: Runnable[Any, Any] = self._build(retriever, **options, **self.roles)
        return built

    def baseline(self, retriever: RetrieverLike) -> Runnable[Any, Any]:
        writer, instructions = self.roles["writer"], self._args.instructions
        return build_plain_graph(retriever, writer=writer, instructions=instructions)

    def answer(
        self, graph: Runnable[Any, Any], input: dict[str, Any], config: Any = None
    ) -> Answer:
        return self.validated(graph.invoke(input, config, context=self.context))

    def validated(self, result: Any) -> Answer:
        with validating(f"result from the graph {self._args.graph}"):
            return Answer.model_validate(result)

    def _specs(self) -> dict[Any, str]:
        """The narrowest option wins: --role, then --judge, then --model."""
        args = self._args
        specs = dict.fromkeys(_WRITERS, args.model)
        specs |= dict.fromkeys(_JUDGES, args.judge or args.model)
        for role, spec in (pair(choice, "--role ROLE=SPEC") for choice in args.role):
            if role not in specs:
                raise InputError(f"unknown role {role!r}: use {', '.join(_JUDGES + _WRITERS)}")
            specs[role] = spec
        if self._build is None:
            specs = {r: specs[r] for r in ("writer", *["support"] * (args.command == "mcp"))}
        if args.multilingual:
            specs |= {r: "multilingual" for r, s in specs.items() if s in ("local", "critics")}
        return specs


def resolver_for(specs: set[str], args: Namespace, **limits: Any) -> Resolver:
    """Give `--base-url`, `--timeout` and `--model-kwargs` to the specs that take them."""
    urls, loading = base_urls(specs, args.base_url), model_kwargs_from(args)
    if loading and not any(map(takes_model_kwargs, urls)):
        raise InputError("--model-kwargs is for local:NAME and reflection models")
    return Resolver(args.model, urls, loading, timeout=args.timeout, **limits)


def imported(target: str, what: str) -> Any:
    """The object that `MODULE:NAME` names."""
    module, _, name = target.partition(":")
    if not (module and name):
        raise InputError(f"give the {what} as MODULE:NAME, such as helpdesk:{what}, not {target}")
    sys.path.append(str(Path.cwd()))
    try:
        return getattr(import_module(module), name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"can't load the {what} {target}: {error}") from None


def _cache(path: Path) -> SqliteCache[Any]:
    try:
        return SqliteCache(path=str(path))
    except sqlite3.Error as error:
        raise InputError(f"can't use {path} as a cache ({error}): choose another file") from None

"""The public surface as data, and the changes to it that would break a program.

A key is a name, or a name and one of its parts: `selfrag_graph.check text`. Its value holds what a
caller may rely on, such as a `position`, a `default`, or that it can be passed `by_name`.
"""

import inspect
import tomllib
from argparse import _SubParsersAction
from importlib import import_module
from pathlib import Path
from typing import Literal, get_args, get_origin

from pydantic import BaseModel
from typing_extensions import is_typeddict

import selfrag_graph
from selfrag_graph.backends import PROMPTS
from selfrag_graph.cli.parser import build_parser

MODULES = ["", ".nodes", ".backends", ".evaluation", ".events", ".testing"]

# docs/graph.md promises the keys of its table of nodes, and those of the result.
STABLE_STATE = {
    *("policy", "filter", "question", "conversation", "standalone", "memory", "route", "evidence"),
    *("candidates", "query", "searches", "chosen", "support", "utility", "source", "parts"),
    *("found", "focus", "correction", "status", "answer", "reason", "confidence", "conflict"),
    *("unanswered", "sentences", "passages", "review", "usage", "trace", "version"),
}

# These are listed under their own names, so not again under each field that holds one.
EXPORTED_MODELS = {"Answer", "Failure", "Figures", "Passage", "Share"}


def surface():
    found = {f"PROMPTS {name}": {} for name in PROMPTS}
    for module in (import_module(f"selfrag_graph{suffix}") for suffix in MODULES):
        for name in module.__all__:
            found.update(describe(f"{module.__name__}.{name}", getattr(module, name)))
    found.update(describe_command("selfrag", build_parser()))
    project = tomllib.loads(
        (Path(selfrag_graph.__file__).parents[2] / "pyproject.toml").read_text("utf-8")
    )["project"]
    return found | {f"extras {name}": {} for name in project["optional-dependencies"]}


def breaking_changes(old, new):
    changes = [f"{key} is gone" for key in old if key not in new]
    for key, facts in new.items():
        was = old.get(key, {})
        changes += [
            f"{key}: {fact} was {value} and is {facts.get(fact)}"
            for fact, value in was.items()
            if fact != "required" and facts.get(fact) != value
        ]
        owner = key.rpartition(" ")[0]
        if facts.get("required") and not was.get("required") and owner in old:
            changes.append(f"{key} is now required")
    return changes


def describe(name, thing):
    yield name, {}
    if is_typeddict(thing):
        keys = thing.__annotations__.keys()
        stable = keys & STABLE_STATE if name.endswith(".State") else keys
        yield from ((f"{name} {key}", {}) for key in sorted(stable))
    elif inspect.isclass(thing):
        yield from describe_class(name, thing)
    elif inspect.isroutine(thing):
        yield from describe_parameters(name, thing)


def describe_class(name, cls):
    ours = [base for base in cls.__mro__ if base.__module__.startswith("selfrag_graph")]
    if issubclass(cls, BaseModel):
        yield from describe_fields(name, cls)
    elif any("__init__" in vars(base) or "__new__" in vars(base) for base in ours):
        yield from describe_parameters(name, cls)
    if issubclass(cls, Exception):
        yield from ((f"{name} is-{base.__name__}", {}) for base in cls.__mro__[1:-3])
    members = {member for base in ours for member in vars(base) if not member.startswith("_")}
    for member in sorted(members - set(dir(BaseModel))):
        yield from describe(f"{name}.{member}", getattr(cls, member))


def describe_parameters(name, function):
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    for position, each in enumerate(parameters):
        if stars := {each.VAR_POSITIONAL: "*", each.VAR_KEYWORD: "**"}.get(each.kind):
            yield f"{name} {stars}", {}
            continue
        facts = {} if each.kind is each.KEYWORD_ONLY else {"position": position}
        facts |= {} if each.kind is each.POSITIONAL_ONLY else {"by_name": True}
        yield f"{name} {each.name}", facts | default(each.default is each.empty, each.default)


def describe_fields(name, model):
    for key, field in model.model_fields.items():
        value = field.get_default(call_default_factory=True)
        yield f"{name} {key}", default(field.is_required(), value)
        yield from describe_type(f"{name}.{key}", field.annotation)


def describe_type(name, annotation):
    """The values that a field allows, and the models in it, such as an answer's sentences."""
    if get_origin(annotation) is Literal:
        yield from ((f"{name} {value!r}", {}) for value in get_args(annotation))
    elif get_args(annotation):
        for inner in get_args(annotation):
            yield from describe_type(name, inner)
    elif hasattr(annotation, "model_fields") and annotation.__name__ not in EXPORTED_MODELS:
        yield from describe(name, annotation)


def describe_command(name, parser):
    yield name, {}
    positionals = [action for action in parser._actions if not action.option_strings]
    for action in parser._actions:
        if isinstance(action, _SubParsersAction):
            for word, command in action.choices.items():
                yield from describe_command(f"{name} {word}", command)
            continue
        facts = {"nargs": action.nargs} | default(action.required, action.default)
        for flag in action.option_strings or [f"#{positionals.index(action)}"]:
            yield f"{name} {flag}", facts


def default(required, value):
    if isinstance(value, BaseModel):  # its repr would change with each new field
        value = value.model_dump(exclude_defaults=True)
    return {"required": True} if required else {"default": repr(value)}

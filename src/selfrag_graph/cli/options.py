"""Options that several commands share, as the objects that they stand for."""

import json
from argparse import Namespace
from pathlib import Path
from typing import Any

from selfrag_graph.base.files import parse_object
from selfrag_graph.base.filters import compile_filter
from selfrag_graph.core.policy import Policy
from selfrag_graph.errors import InputError

__all__ = ["filter_from", "pair", "policy_from", "value_of"]

_PRESETS = {"strict": Policy.strict, "balanced": Policy.balanced, "lenient": Policy.lenient}


def policy_from(args: Namespace) -> Policy:
    name = args.policy or "balanced"
    if name not in _PRESETS and not Path(name).exists():
        raise InputError(f"there is no policy {name}: give a JSON file or {', '.join(_PRESETS)}")
    policy = _PRESETS[name]() if name in _PRESETS else Policy.load(name)
    settings = [pair(setting, "--set KEY=VALUE") for setting in args.set]
    return policy.replace(**{key: _value(key, text) for key, text in settings})


def filter_from(args: Namespace) -> dict[str, Any] | None:
    if args.filter is None:
        return None
    filter = parse_object(args.filter, """--filter (such as '{"team": "hr"}')""")
    compile_filter(filter)
    return filter


def pair(text: str, form: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"{text!r} has no '=': write {form}")
    return key.strip(), value


def _value(key: str, text: str) -> Any:
    if key in Policy.model_fields and Policy.model_fields[key].annotation is str:
        return text
    return value_of(text)


def value_of(text: str) -> Any:
    """A setting's value: JSON, or else the text itself."""
    try:
        return json.loads(text)
    except ValueError:
        return text

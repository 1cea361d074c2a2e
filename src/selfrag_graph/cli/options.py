"""Parse the options that several commands share, such as `--policy`, `--set` and `--filter`."""

import json
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from selfrag_graph.base.files import parse_object
from selfrag_graph.base.filters import compile_filter
from selfrag_graph.errors import InputError

if TYPE_CHECKING:
    from selfrag_graph.core.policy import Policy

_PRESETS = ("strict", "balanced", "lenient")


def policy_from(args: Namespace) -> "Policy":
    from selfrag_graph.core.policy import Policy  # slow to import, and a search needs none

    if (name := args.policy) and name not in _PRESETS and not Path(name).exists():
        raise InputError(f"there is no policy {name}: give a JSON file or {', '.join(_PRESETS)}")
    policy: Policy = (
        getattr(Policy, name)() if name in _PRESETS else Policy.load(name) if name else Policy()
    )
    settings = dict(pair(setting, "--set KEY=VALUE") for setting in args.set)
    texts = {key for key, field in Policy.model_fields.items() if field.annotation is str}
    return policy.replace(**{k: v if k in texts else value_of(v) for k, v in settings.items()})


def filter_from(args: Namespace) -> dict[str, Any] | None:
    if args.filter is None:
        return None
    filter = parse_object(args.filter, """--filter (such as '{"team": "hr"}')""")
    compile_filter(filter)
    return filter


def model_kwargs_from(args: Namespace) -> dict[str, Any] | None:
    if args.model_kwargs is None:
        return None
    options = parse_object(args.model_kwargs, """--model-kwargs (such as '{"dtype": "auto"}')""")
    if isinstance(memory := options.get("max_memory"), dict):  # JSON's keys can't be a GPU's number
        options["max_memory"] = {value_of(device): size for device, size in memory.items()}
    return options


def pair(text: str, form: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"{text!r} has no '=': write {form}")
    return key.strip(), value


def value_of(text: str) -> Any:
    """Read a setting's value as JSON if it is, so `3` is a number and `flag` is a string."""
    try:
        return json.loads(text)
    except ValueError:
        return text

"""Tell one chat model from another, for caches and certificates."""

from pprint import pformat

from selfrag_graph.backends.chat.options import BoundModel
from selfrag_graph.base.passage import digest
from selfrag_graph.models.pretrained import identifying_options
from selfrag_graph.models.providers import server_of

# What can change a reply. Keys, timeouts, retries and the limit on tokens are not among them.
_SETTINGS = (
    *("deployment_name", "model_version", "region_name", "location"),
    *("top_p", "top_k", "seed", "stop", "stop_sequences", "logit_bias", "verbosity"),
    *("frequency_penalty", "presence_penalty", "repeat_penalty", "mirostat", "num_ctx"),
    *("reasoning", "reasoning_effort", "thinking", "thinking_budget", "thinking_config"),
    *("model_kwargs", "extra_body", "additional_model_request_fields", "output_config"),
    *("system", "cached_content", "format", "safety_settings", "guardrails", "guardrail_config"),
)


def identity_of(model: BoundModel) -> str:
    """Give, for example, "qwen3 at http://host/v1, temperature 0.5, settings 1a2b3c4d"."""
    server, temperature = server_of(model.chat), model.get("temperature")
    settings = {name: model.get(name) for name in {*_SETTINGS, *model.bound}}
    settings["loading"] = identifying_options(model.get("loading") or {})  # of `local:NAME`
    for elsewhere in ("model", "model_name", "temperature", model.limit_name or ""):
        settings.pop(elsewhere, None)
    settings = {name: value for name, value in settings.items() if value not in (None, "", {}, [])}
    return "".join(
        [
            model.name,
            f" at {server}" if server else "",
            f", temperature {temperature}" if temperature else "",
            f", settings {digest(pformat(settings)):.8}" if settings else "",
        ]
    )

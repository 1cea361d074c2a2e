"""Find and load a reflection model's files."""

from collections.abc import Callable, Mapping
from functools import cached_property, partial
from pathlib import Path
from pprint import pformat
from typing import Any

from selfrag_graph.backends.reflection.codec import SPACED, Codec
from selfrag_graph.backends.reflection.tokens import Token
from selfrag_graph.base.files import parse_object, read_text
from selfrag_graph.base.passage import digest
from selfrag_graph.errors import InputError
from selfrag_graph.models.hub import fetch, revision_of
from selfrag_graph.models.pretrained import (
    TURN,
    hub_options,
    identifying_options,
    load_tokenizer,
    quiet,
    with_dtype,
)

SHIPPED = Path(__file__).parent / "shipped"
MANIFEST = "reflection.json"
VERSION = 1


class Source:
    """A hub name or a folder, with a whole model or a LoRA adapter. None is the shipped adapter."""

    def __init__(self, name: str | None, model_kwargs: Mapping[str, Any] | None = None) -> None:
        self.model_kwargs = dict(model_kwargs or {})
        self.name = name or "reflection"
        self.location = str(SHIPPED) if name is None else name
        if self.location.startswith(("~", ".", "/")):
            self.location = str(Path(self.location).expanduser())
            if not Path(self.location).is_dir():
                raise InputError(f"there is no folder {name}: give a model's folder or hub name")
        if Path(self.location, "critics.json").is_file():
            raise InputError(f"{name} holds light critics, not a model: name it as critics:{name}")

    @classmethod
    def named(cls, name: str) -> "Source":
        """As on the command line, where "reflection" is the shipped adapter."""
        return cls(None if name == "reflection" else name.removeprefix("reflection:"))

    @cached_property
    def manifest(self) -> dict[str, Any]:
        """Read what `selfrag train` recorded about the model. The paper's models give {}."""
        manifest = self._json(MANIFEST)
        if manifest.get("version", VERSION) > VERSION:
            raise InputError(f"{self.name} was trained by a newer selfrag-graph: upgrade to use it")
        return manifest

    @property
    def identity(self) -> str:
        """Name the model for caches. A folder may be retrained, so its manifest's hash is added."""
        identity = self.name
        if Path(self.location).is_dir():
            identity += f", training {digest(repr(self.manifest)):.8}"
        if options := identifying_options(self.model_kwargs):
            identity += f", settings {digest(pformat(options)):.8}"
        return identity

    @cached_property
    def base(self) -> str | None:
        """Name the adapter's base model, or give None if this is a full model."""
        return self._json("adapter_config.json").get("base_model_name_or_path")

    def codec(self) -> Codec:
        return Codec(self.tokenizer(), self.name)

    def tokenizer(self) -> Any:
        where = hub_options(self.model_kwargs)
        # To stay small, an adapter from `selfrag train` has no tokenizer: it uses its base's.
        if self.manifest and self.base:
            return add_tokens(_load(load_tokenizer, self.base, **where))
        return _load(load_tokenizer, self.location, **where)

    def model(self, dtype: Any) -> Any:
        """Load the model, with any adapter merged in. A `dtype` in `model_kwargs` wins."""
        tokenizer = self.tokenizer()
        from transformers import AutoModelForCausalLM

        options = with_dtype(self.model_kwargs, dtype)
        model = _load(AutoModelForCausalLM.from_pretrained, self.base or self.location, **options)
        if self.base is None:
            return model
        from peft import PeftModel

        grow_embeddings(model, tokenizer)
        return _load(partial(PeftModel.from_pretrained, model), self.location).merge_and_unload()

    def _json(self, file: str) -> dict[str, Any]:
        """Parse one of the model's JSON files. A missing file gives {}."""
        path = Path(self.location, file) if Path(self.location).is_dir() else self._download(file)
        return parse_object(read_text(path), str(path)) if path and path.exists() else {}

    def _download(self, file: str) -> Path | None:
        """Download a file from the hub, unless the model is already in the local cache.

        Mirrors report a missing file in many ways, so any failure gives None. If the hub is down,
        loading the model will say so.
        """
        from huggingface_hub import hf_hub_download, try_to_load_from_cache

        try:
            cached = (try_to_load_from_cache(self.location, f) for f in (file, "config.json"))
            on_disk = any(isinstance(path, str) for path in cached)
            return Path(hf_hub_download(self.location, file, local_files_only=on_disk))
        except (OSError, ValueError):
            return None


def add_tokens(tokenizer: Any) -> Any:
    """Add the reflection tokens to a tokenizer, and mark its model as `SPACED`."""
    # With a space before it, a word has the same tokens in the answer as in the passage, which
    # makes it far easier for a small model to copy.
    tokenizer.init_kwargs[SPACED] = True
    tokenizer.add_tokens([token.value for token in Token], special_tokens=True)
    return tokenizer


def grow_embeddings(model: Any, tokenizer: Any) -> None:
    """Resize the embeddings to fit the vocabulary. Some models have spare rows already."""
    if model.get_input_embeddings().num_embeddings < len(tokenizer):
        with quiet():
            model.resize_token_embeddings(len(tokenizer), mean_resizing=False)


def _load(load: Callable[..., Any], name: str, **options: Any) -> Any:
    with TURN, quiet():
        options.setdefault("revision", revision_of(name))
        return fetch(name, lambda offline: load(name, local_files_only=offline, **options))

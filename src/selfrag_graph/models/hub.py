"""Load models from the Hugging Face hub or from a folder."""

import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, ParamSpec, TypeVar, cast

from selfrag_graph.errors import ModelError

P = ParamSpec("P")
T = TypeVar("T")

TOO_LARGE = "use a smaller dtype, a device_map or a server"

# The shipped weights and thresholds were fitted to these commits of the hub's models.
_REVISIONS = {
    "Xenova/all-MiniLM-L6-v2": "751bff37182d3f1213fa05d7196b954e230abad9",
    "cross-encoder/ms-marco-MiniLM-L6-v2": "233902d25c440f23af6f7d6e94d2946bac0bee0a",
    "cross-encoder/mmarco-mMiniLMv2-L12-H384-v1": "1427fd652930e4ba29e8149678df786c240d8825",
    "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli": "6f5cf0a2b59cabb106aca4c287eed12e357e90eb",
    "HuggingFaceTB/SmolLM2-135M-Instruct": "12fd25f77366fa6b3b4b768ec3050bf629380bac",
}


def once(load: Callable[P, T]) -> Callable[P, T]:
    """Like `functools.cache`, but threads that ask at the same time wait for one load."""
    cached: Any = cache(load)
    lock = threading.Lock()

    def locked(*arguments: P.args, **options: P.kwargs) -> T:
        with lock:
            return cast(T, cached(*arguments, **options))

    return locked


def revision_of(name: str) -> str | None:
    """The commit to load, for a model that this package was fitted to."""
    return _REVISIONS.get(name)


def hub_file(name: str, file: str) -> str:
    """The local path of a file of a model, which is a hub name or a folder."""
    from huggingface_hub import hf_hub_download

    def load(offline: bool) -> str:
        return hf_hub_download(name, file, revision=revision_of(name), local_files_only=offline)

    return str(Path(name, file)) if Path(name).is_dir() else fetch(name, load)


@cache
def tokenizer_of(name: str) -> Any:
    """A model's tokenizer, without transformers. It neither pads nor truncates."""
    from tokenizers import Tokenizer

    loaded = Tokenizer.from_file(hub_file(name, "tokenizer.json"))
    loaded.no_truncation()
    loaded.no_padding()
    loaded.encode_special_tokens = True  # "[SEP]" in a passage is only text
    return loaded


def tokens_of(name: str, text: str) -> list[int]:
    # Rules, fences and empty cells cost a token for each character, and say nothing.
    text = re.sub(r"([-`|=_*:])(?:\s*[-`|=_*:]){2,}", r"\1", text)
    return list(tokenizer_of(name).encode(text, add_special_tokens=False).ids)


def fetch(name: str, load: Callable[[bool], T]) -> T:
    """Call `load(local_files_only)`, going to the network only for what isn't on disk."""
    with loading(name):
        try:
            return load(True)
        except Exception as error:  # each library has its own way to say "not in the cache"
            if is_out_of_memory(error):
                raise
        return load(False)


@contextmanager
def loading(name: str) -> Iterator[None]:
    """Report any failure as one to load that model."""
    try:
        yield
    except ModelError:
        raise
    except Exception as error:
        cause = (str(error).strip().splitlines() or [type(error).__name__])[0]
        advice = "check its name, and that huggingface.co can be reached on first use"
        if is_out_of_memory(error):
            advice = f"it doesn't fit in memory, so {TOO_LARGE}"
        raise ModelError(f"can't load the model {name} ({cause}): {advice}") from error


def is_out_of_memory(error: BaseException) -> bool:
    """On a processor or an Apple GPU, torch raises a plain `RuntimeError` for it."""
    said = str(error).lower()
    return isinstance(error, MemoryError) or "out of memory" in said or "allocate memory" in said

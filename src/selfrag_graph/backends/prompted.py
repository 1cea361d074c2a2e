"""A Hugging Face model as a LangChain chat model, so that the chat backend can prompt it."""

from typing import Any

from langchain_core.exceptions import ContextOverflowError
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, convert_to_openai_messages
from langchain_core.outputs import ChatGeneration, ChatResult
from pydantic import Field

from selfrag_graph.models.loaded import using
from selfrag_graph.models.pretrained import input_device

_DEFAULT_CONTEXT = 512


class PromptedModel(BaseChatModel):
    """A causal or encoder-decoder model, decoded greedily. It reports as OpenAI's models do."""

    model_name: str
    max_tokens: int = 256
    logprobs: bool = True
    replies: list[str] | None = None
    """The only replies allowed. One pass then gives each one's probability."""
    loading: dict[str, Any] = Field(default_factory=dict, repr=False)
    """Options for transformers' `from_pretrained`."""

    @property
    def _llm_type(self) -> str:
        return "transformers"

    def _generate(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **options: Any
    ) -> ChatResult:
        replies = options.get("replies", self.replies)
        with using(self.model_name, self.loading) as (tokenizer, model):
            inputs = _encode(tokenizer, messages).to(input_device(model))
            length = inputs.input_ids.shape[1]
            context = getattr(model.config, "max_position_embeddings", None) or getattr(
                model.config, "n_positions", _DEFAULT_CONTEXT
            )
            blank = _blank_before(tokenizer, replies or [])
            limit = min(options.get("max_tokens", self.max_tokens), context // 4)
            limit = 1 + len(blank) if replies else limit
            if length + (0 if model.config.is_encoder_decoder else limit) > context:
                raise ContextOverflowError(f"{length} tokens don't fit a context of {context}")
            output = model.generate(
                input_ids=inputs.input_ids,
                attention_mask=inputs.attention_mask,
                max_new_tokens=limit,
                do_sample=False,
                prefix_allowed_tokens_fn=(lambda *_: blank) if blank else None,
                pad_token_id=tokenizer.pad_token_id or tokenizer.eos_token_id,
                output_logits=True,
                return_dict_in_generate=True,
            )
            steps = [logits[0].float().log_softmax(-1) for logits in output.logits]
            ids = output.sequences[0, -len(steps) :].tolist()
            if replies:
                tokens = [_choice(tokenizer, steps, blank, replies)]
                text = tokens[0]["token"]
            else:
                tokens = [
                    {"token": _piece(tokenizer, ids, at), "logprob": float(step[ids[at]])}
                    for at, step in enumerate(steps)
                ]
                text = tokenizer.decode(ids, skip_special_tokens=True)
            cut_off = not replies and len(ids) == limit and ids[-1] not in tokenizer.all_special_ids

        message = AIMessage(
            text,
            response_metadata={
                "finish_reason": "length" if cut_off else "stop",
                "logprobs": {"content": tokens},
            },
            usage_metadata={
                "input_tokens": length,
                "output_tokens": len(ids),
                "total_tokens": length + len(ids),
            },
        )
        return ChatResult(generations=[ChatGeneration(message=message)])


def _encode(tokenizer: Any, messages: list[BaseMessage]) -> Any:
    if not tokenizer.chat_template:
        prompt = "\n\n".join(message.text for message in messages)
        return tokenizer(prompt, return_tensors="pt", verbose=False)
    prompt = tokenizer.apply_chat_template(
        convert_to_openai_messages(messages),
        add_generation_prompt=True,
        tokenize=False,
        enable_thinking=False,
    )
    return tokenizer(prompt, add_special_tokens=False, return_tensors="pt", verbose=False)


def _piece(tokenizer: Any, ids: list[int], at: int) -> str:
    """Decode a token after the one before it, since on its own it may lose its leading space."""
    before = ids[max(at - 1, 0) : at]
    piece: str = tokenizer.decode([*before, ids[at]])[len(tokenizer.decode(before)) :]
    return piece


def _first_tokens(tokenizer: Any, reply: str) -> list[int]:
    """The tokens that the reply may begin with, however it is spelt, other than a blank."""
    spellings = {reply, reply.capitalize(), f" {reply}", f" {reply.capitalize()}"}
    firsts = {tokenizer.encode(s, add_special_tokens=False)[0] for s in spellings}
    return [id for id in firsts if tokenizer.decode(id).strip()]


def _blank_before(tokenizer: Any, replies: list[str]) -> list[int]:
    """The blank token that some reply always begins with, if any: Llama 2's "5" is "▁", "5"."""
    hidden = [reply for reply in replies if not _first_tokens(tokenizer, reply)]
    return list(tokenizer.encode(hidden[0], add_special_tokens=False)[:1]) if hidden else []


def _choice(
    tokenizer: Any, steps: list[Any], blank: list[int], replies: list[str]
) -> dict[str, Any]:
    """The likeliest reply as a token, with the others as its rivals."""
    rivals: list[dict[str, Any]] = []
    for reply in replies:
        if ids := _first_tokens(tokenizer, reply):
            logprob = steps[0][ids].logsumexp(0)
        else:  # it may come after the blank, or at once
            id = tokenizer.encode(reply, add_special_tokens=False)[1]
            logprob = (steps[0][blank[0]] + steps[1][id]).logaddexp(steps[0][id])
        rivals.append({"token": reply, "logprob": float(logprob)})
    return {**max(rivals, key=lambda rival: rival["logprob"]), "top_logprobs": rivals}

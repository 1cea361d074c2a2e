"""The local writer and judges of a question with `choices`. They ask FLAN-T5."""

from functools import lru_cache

from selfrag_graph.backends.local import english
from selfrag_graph.backends.local.models import using
from selfrag_graph.backends.local.reader import as_question
from selfrag_graph.models.pretrained import device
from selfrag_graph.roles import Draft, Request, Verdict
from selfrag_graph.text.markup import readable

MODEL = "google/flan-t5-base"

_UNANSWERABLE = "unanswerable"
_MAX_CHARS = 1600


def write(request: Request) -> Draft:
    if not english.can_read(request):
        return english.no_draft()
    shares = _shares(request)
    best = max(request.choices, key=shares.__getitem__)
    declines = request.may_decline and shares[_UNANSWERABLE] > shares[best]
    return Draft(text="" if declines else best, model=MODEL)


def support(request: Request) -> Verdict:
    """A bare "yes" entails nothing, so its support is its share among the choices."""
    if not english.can_read(request):
        return english.refusal("support")
    share = _shares(request)[request.draft or ""]
    return Verdict(probabilities={"full": share, "none": 1 - share}, model=MODEL)


def answerable(request: Request) -> float:
    """Shown options, FLAN-T5 picks one from what it knows. So this asks it without them."""
    with using(MODEL, "Seq2SeqLM") as (tokenizer, model):
        ids = tokenizer(_prompt(request), return_tensors="pt", verbose=False).input_ids.to(device())
        start = ids.new_full((1, 1), model.config.decoder_start_token_id)
        shares = model(ids, decoder_input_ids=start, use_cache=False).logits[0, 0].softmax(-1)
        return 1 - float(shares[tokenizer(_UNANSWERABLE).input_ids[0]])


def _shares(request: Request) -> dict[str, float]:
    replies = (*request.choices, _UNANSWERABLE)
    return _weigh(_prompt(request) + "\nOPTIONS:" + "".join(f"\n- {r}" for r in replies), replies)


def _prompt(request: Request) -> str:
    heading = "; ".join(dict.fromkeys(passage.heading for passage in request.passages))
    text = "\n\n".join(readable(passage.text) for passage in request.passages)
    return (
        f"{heading}:\n\n{text[:_MAX_CHARS]}\n\nPlease answer a question about this article. "
        f'If the question is unanswerable, say "unanswerable". {as_question(request.question)}'
    )


@lru_cache(maxsize=64)
def _weigh(prompt: str, replies: tuple[str, ...]) -> dict[str, float]:
    """Each reply's share of the probability that they have together."""
    with using(MODEL, "Seq2SeqLM") as (tokenizer, model):
        read = model.encoder(**tokenizer(prompt, return_tensors="pt", verbose=False).to(device()))
        found = {}
        for reply in replies:
            ids = tokenizer(reply, return_tensors="pt").input_ids.to(device())
            logprob = -model(encoder_outputs=read, labels=ids).loss * ids.shape[1]
            found[reply] = float(logprob.exp())
    return {reply: p / (sum(found.values()) or 1.0) for reply, p in found.items()}

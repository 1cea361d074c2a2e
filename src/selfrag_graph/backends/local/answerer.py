"""Ask FLAN-T5 a question about a text, and get the probabilities of given replies."""

from collections.abc import Sequence

from selfrag_graph.backends.local.models import using
from selfrag_graph.backends.local.reader import as_question
from selfrag_graph.models.pretrained import device

MODEL = "google/flan-t5-base"
UNANSWERABLE = "unanswerable"

_MAX_CHARS = 1600


def likelihoods(question: str, heading: str, text: str, replies: Sequence[str]) -> list[float]:
    """Each reply's probability. Several replies are shown to the model as its options."""
    options = "\nOPTIONS:" + "".join(f"\n- {r}" for r in replies) if len(replies) > 1 else ""
    prompt = _prompt(question, heading, text, options)
    with using(MODEL, "Seq2SeqLM") as (tokenizer, model):
        read = model.encoder(**tokenizer(prompt, return_tensors="pt", verbose=False).to(device()))
        found = []
        for reply in replies:
            ids = tokenizer(reply, return_tensors="pt").input_ids.to(device())
            logprob = -model(encoder_outputs=read, labels=ids).loss * ids.shape[1]
            found.append(float(logprob.exp()))
        return found


def declining(question: str, heading: str, text: str) -> float:
    """The probability that the reply's first token is that of "unanswerable"."""
    with using(MODEL, "Seq2SeqLM") as (tokenizer, model):
        inputs = tokenizer(_prompt(question, heading, text), return_tensors="pt", verbose=False)
        ids = inputs.input_ids.to(device())
        start = ids.new_full((1, 1), model.config.decoder_start_token_id)
        shares = model(ids, decoder_input_ids=start, use_cache=False).logits[0, 0].softmax(-1)
        return float(shares[tokenizer(UNANSWERABLE).input_ids[0]])


def _prompt(question: str, heading: str, text: str, options: str = "") -> str:
    return (
        f"{heading}:\n\n{text[:_MAX_CHARS]}\n\nPlease answer a question about this article. "
        f'If the question is unanswerable, say "unanswerable". {as_question(question)}{options}'
    )

"""Score whether evidence entails a claim, by two small models and by word overlap."""

from typing import NamedTuple

from selfrag_graph.backends.local import answerer
from selfrag_graph.backends.local.models import using
from selfrag_graph.models.pretrained import device
from selfrag_graph.text.words import coverage, covering, names, stem, words

_NLI = "cross-encoder/nli-deberta-v3-small"
MODELS = f"{_NLI}, {answerer.MODEL}"

_ASK = (
    '{premise}\n\nBased on the paragraph above can we conclude that "{claim}"?\n\n'
    "OPTIONS:\n- Yes\n- It's impossible to say\n- No"
)
_MAX_WINDOWS = 4
_WINDOW, _STRIDE = 60, 40
_MAX_CHARS, _MAX_TOKENS = 2400, 512
_SHORT_PREMISE = 300
_MOST_OF_THE_CLAIM = 0.8


class Findings(NamedTuple):
    signals: dict[str, float]
    """`nli` and `flan` are each model's log-odds of entailment."""
    contradiction: float
    """The probability that both models find one."""
    scattered: bool
    """Whether the claim is pieced together from much text. The models then often miss support."""


def examine(claim: str, heading: str, sentences: list[str]) -> Findings:
    windows = [window for sentence in sentences for window in _windows(sentence)]
    # A short premise is judged best.
    chosen = [windows[at] for at in sorted(covering(claim, windows, _MAX_WINDOWS))]
    premise = " ".join([heading, *(chosen or windows[:_MAX_WINDOWS])]).strip()[:_MAX_CHARS]
    (nli, denied), (flan, refuted) = _by_nli(premise, claim), _by_flan(premise, claim)
    lacking = names(claim) - set(map(stem, words(" ".join([heading, *sentences]))))
    signals = {
        "nli": nli,
        "flan": flan,
        "coverage": coverage(claim, premise),
        "names lacking": min(len(lacking), 2),
    }
    in_one = any(coverage(claim, window) >= _MOST_OF_THE_CLAIM for window in windows)
    return Findings(signals, denied * refuted, len(premise) >= _SHORT_PREMISE and not in_one)


def _windows(sentence: str) -> list[str]:
    said = sentence.split()
    starts = range(0, max(len(said) - _WINDOW + _STRIDE, 1), _STRIDE)
    return [" ".join(said[start : start + _WINDOW]) for start in starts]


def _by_nli(premise: str, claim: str) -> tuple[float, float]:
    """The log-odds of entailment, and the probability of contradiction."""
    with using(_NLI, "SequenceClassification") as (tokenizer, model):
        inputs = tokenizer(
            premise, claim, truncation=True, max_length=_MAX_TOKENS, return_tensors="pt"
        )
        shares = model(**inputs.to(device())).logits[0].softmax(-1)
        said = {model.config.id2label[i]: share for i, share in enumerate(shares)}
        return float(said["entailment"].logit(eps=1e-6)), float(said["contradiction"])


def _by_flan(premise: str, claim: str) -> tuple[float, float]:
    with using(answerer.MODEL, "Seq2SeqLM") as (tokenizer, model):
        prompt = _ASK.format(premise=premise, claim=claim)
        ids = tokenizer(prompt, return_tensors="pt", verbose=False).input_ids.to(device())
        start = ids.new_full((1, 1), model.config.decoder_start_token_id)
        firsts = [tokenizer(word).input_ids[0] for word in ("Yes", "It", "No")]
        yes, _, no = model(ids, decoder_input_ids=start).logits[0, 0, firsts].softmax(-1)
        return float(yes.logit(eps=1e-6)), float(no)

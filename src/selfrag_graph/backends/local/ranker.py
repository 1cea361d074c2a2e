"""Relevance, from a cross-encoder trained on search queries."""

from functools import lru_cache

from selfrag_graph.backends.local.models import fitted, pair_windows, sigmoid, tensors, using
from selfrag_graph.base.passage import Passage
from selfrag_graph.roles import Request, Verdict
from selfrag_graph.text.quotes import find_quote
from selfrag_graph.text.tables import as_prose

# In a longer passage the model overlooks a single sentence, so the likeliest is scored alone too.
_LONG = 1400


class Ranker:
    """Remembers its latest scores, so that the roles sharing it score a passage once."""

    def __init__(self, model: str = "cross-encoder/ms-marco-MiniLM-L6-v2") -> None:
        self.model = model
        self._score = lru_cache(maxsize=256)(self._run)

    def judge(self, request: Request) -> Verdict:
        weights = fitted("relevance")
        score = self.rank(request.question, joined(request))
        relevant = sigmoid(weights["bias"] + weights["rank"] * score)
        probabilities = {"relevant": relevant, "irrelevant": 1 - relevant}
        return Verdict(probabilities=probabilities, model=self.model)

    def rank(self, question: str, passage: Passage, part: str | None = None) -> float:
        """How well a passage, or a part of it, fits the question: a logit from about -11 to 11."""
        texts = [as_prose(part or passage.text)]
        if part is None and len(passage.text) > _LONG:
            texts.append(passage.text[slice(*find_quote(question, passage.text))])
        query, heading = question.strip().rstrip("?"), passage.heading
        return max(self._score(query, ". ".join(filter(None, [heading, text]))) for text in texts)

    def _run(self, query: str, text: str) -> float:
        with using(self.model, "SequenceClassification") as (tokenizer, model):
            windows = pair_windows(tokenizer, query, text)
            return max(float(model(**tensors(tokenizer, window)).logits) for window in windows)


def joined(request: Request) -> Passage:
    """Put the previous hop's text, if any, before the passage: these models read one text."""
    passage, lead = request.passages[0], request.lead
    if lead is None:
        return passage
    title = f"{lead.passages[0].heading}; {passage.heading}"
    return Passage(id=passage.id, title=title, text=f"{lead.text}\n\n{passage.text}")

"""Judges that a user trained: a linear classifier over a local critic's verdict and the text."""

import logging
from pathlib import Path

import numpy as np

from selfrag_graph.base.files import parse_object, read_text
from selfrag_graph.errors import InputError
from selfrag_graph.models.onnx import OnnxEmbeddings
from selfrag_graph.roles import LABELS, JudgeName, Request, Verdict
from selfrag_graph.text.words import coverage

logger = logging.getLogger(__name__)

FILE = "critics.json"
VERSION = 4
"""Raise it when the judges that give the built-in verdict change. `features` must stay the same."""

_LEAST = 1e-3
_EMBEDDING_SCALE = 3


class Trained:
    def __init__(self, folder: str) -> None:
        path = Path(folder).expanduser() / FILE
        if not path.is_file():
            raise InputError(
                f"{folder} has no {FILE}: make it with selfrag train critic --light, "
                f"or name a fine-tuned critic as reflection:{folder}"
            )
        stored = parse_object(read_text(path), str(path))
        version = stored.get("version", 1)
        if version > VERSION:
            raise InputError(f"{folder} was trained by a newer selfrag-graph: upgrade to use it")
        if not isinstance(stored.get("judges"), dict):
            raise InputError(f"{path} has no judges: train it again")
        if version < VERSION:
            logger.warning("%s was trained over older judges: training it again is better", folder)
        self._name = f"critics:{folder}"
        self.judges: dict[str, dict[str, list[float]]] = stored["judges"]

    def revise(self, role: JudgeName, request: Request, stock: Verdict) -> Verdict:
        """Rescore the built-in verdict, unless the role is untrained or a rule failed the draft."""
        failed = stock.source == "rule" and (stock.p("none") or stock.p("1"))
        if role not in self.judges or failed or stock.no_claim:
            return stock
        weights = self.judges[role]
        scores = np.array([*weights.values()]) @ [*features(role, request, stock), 1.0]
        odds = np.exp(scores - scores.max())
        probabilities = dict(zip(weights, (odds / odds.sum()).tolist(), strict=True))
        return Verdict(probabilities=probabilities, model=self._name, quotes=stock.quotes)


def features(role: JudgeName, request: Request, stock: Verdict) -> list[float]:
    """The built-in verdict, the texts' word overlaps, and the judged text's embedding."""
    question, draft = request.question, request.draft or ""
    evidence = "\n".join(f"{passage.heading}\n{passage.text}" for passage in request.passages)
    judged = {"gate": question, "relevance": evidence}.get(role, draft)
    return [
        *np.log([max(stock.p(label), _LEAST) for label in LABELS[role]]) / 2,
        coverage(question, evidence),
        coverage(draft, evidence),
        coverage(question, draft),
        *_EMBEDDING_SCALE * np.array(OnnxEmbeddings().embed_query(judged)),
    ]

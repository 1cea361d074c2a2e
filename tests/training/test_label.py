import pytest
from langchain_core.documents import Document

from selfrag_graph import Corpus, ModelError
from selfrag_graph.testing import FakeBackend
from selfrag_graph.training.annotate import Annotator, Instruction
from selfrag_graph.training.label import Labeller, QuestionRow
from tests.fakes import QUESTION, REFUNDS, SHIPPING, WordEmbeddings


def test_an_item_with_one_failed_call_is_an_error_and_not_saved_incomplete():
    def relevance(request):
        if "Shipping" in request.passages[0].text:
            raise ModelError("the teacher is down")
        return "relevant"

    corpus, teacher = Corpus(embedder=WordEmbeddings()), FakeBackend(relevance=relevance)
    corpus.add([Document(REFUNDS), Document(SHIPPING)])
    with pytest.raises(ModelError, match="is down"):
        Labeller(corpus, teacher, teacher.writer("writer"), []).label(QuestionRow(**QUESTION))
    row = Instruction(instruction=QUESTION["question"], output="Refunds take 5 days.")
    with pytest.raises(ModelError, match="is down"):
        Annotator(corpus, teacher).annotate(row)

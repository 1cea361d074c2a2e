"""Models of which only some files are there."""

import os
import shutil
import subprocess
import sys

import pytest

from selfrag_graph import ModelError, Request
from selfrag_graph.backends import backend_from
from tests.fakes import QUESTION, REFUNDS

pytestmark = pytest.mark.models

BROKEN_DOWNLOAD = f"""
from transformers import AutoModelForSequenceClassification
from selfrag_graph import Passage
from selfrag_graph.backends.local import multilingual
from selfrag_graph.models import critic

multilingual.MODEL = critic.BASE  # a smaller download
AutoModelForSequenceClassification.from_pretrained(multilingual.MODEL)
for text in {REFUNDS!r}, "Penguins live in the south.":
    print(multilingual.rank({QUESTION["question"]!r}, Passage(id="a", text=text)))
"""


def test_a_download_that_stopped_before_the_tokenizer_is_completed(tmp_path):
    command, empty = [sys.executable, "-c", BROKEN_DOWNLOAD], {"HF_HUB_CACHE": str(tmp_path)}
    run = subprocess.run(command, env=os.environ | empty, capture_output=True, check=True)
    relevant, unrelated = map(float, run.stdout.split())
    assert relevant > 5 > -5 > unrelated


@pytest.mark.parametrize("kind", ["local", "reflection"])
def test_a_folder_without_its_vocabulary_is_refused(tiny_base, tmp_path, kind):
    folder = shutil.copytree(tiny_base, tmp_path / "model")
    (folder / "tokenizer.json").unlink()
    with pytest.raises(ModelError, match="tokenizer's files are missing"):
        backend_from(f"{kind}:{folder}").judge("gate").invoke(Request(**QUESTION))

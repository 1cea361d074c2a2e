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

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
BROKEN_DOWNLOAD = f"""
from huggingface_hub import hf_hub_download
from selfrag_graph.models import hub, loaded

for file in "config.json", "model.safetensors":
    hf_hub_download({SMALL!r}, file, revision=hub.revision_of({SMALL!r}))
with loaded.using({SMALL!r}, {{}}) as (tokenizer, _):
    print(tokenizer.decode(tokenizer({REFUNDS!r}).input_ids))
"""


def test_a_download_that_stopped_before_the_tokenizer_is_completed(tmp_path):
    command, empty = [sys.executable, "-c", BROKEN_DOWNLOAD], {"HF_HUB_CACHE": str(tmp_path)}
    run = subprocess.run(command, env=os.environ | empty, capture_output=True, check=True)
    assert run.stdout.decode().strip() == REFUNDS


@pytest.mark.parametrize("kind", ["local", "reflection"])
def test_a_folder_without_its_vocabulary_is_refused(tiny_base, tmp_path, kind):
    folder = shutil.copytree(tiny_base, tmp_path / "model")
    (folder / "tokenizer.json").unlink()
    with pytest.raises(ModelError, match="tokenizer's files are missing"):
        backend_from(f"{kind}:{folder}").judge("gate").invoke(Request(**QUESTION))

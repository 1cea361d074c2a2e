import copy
import os

import pytest
import torch

from selfrag_graph.models import pretrained

pytestmark = pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs oneDNN")


@pytest.fixture
def processor(monkeypatch):
    monkeypatch.setattr(pretrained, "device", lambda: "cpu")
    monkeypatch.setattr(pretrained, "_prefers_onednn", pretrained._prefers_onednn.__wrapped__)
    monkeypatch.setattr(os, "environ", dict(os.environ))
    capabilities = {}
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: capabilities)
    return capabilities


def rerouted(layer):
    return "forward" in vars(layer)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("shape", [(8,), (1, 8), (3, 5, 8)])
def test_on_amd_other_kernels_give_the_same_numbers(processor, dtype, shape):
    processor["cpu_name"] = "AMD EPYC"
    torch.manual_seed(0)
    usual = torch.nn.Sequential(torch.nn.Linear(8, 16), torch.nn.Linear(16, 4, bias=False))
    usual = usual.to(dtype)
    faster = pretrained.for_inference(copy.deepcopy(usual))
    assert rerouted(faster[0]) == (dtype is torch.float32)
    strided = torch.randn(*shape, 2, dtype=dtype)[..., 0]
    with torch.inference_mode():
        torch.testing.assert_close(faster(strided), usual(strided))


@pytest.mark.parametrize("known", [{"cpu_name": "Intel Xeon"}, {}])
def test_other_processors_keep_the_default_kernels(processor, known):
    processor.update(known)
    assert not rerouted(pretrained.for_inference(torch.nn.Linear(2, 2)))


def test_a_cache_size_that_the_user_set_is_kept(processor):
    processor["cpu_name"] = "AMD EPYC"
    os.environ["LRU_CACHE_CAPACITY"] = "7"
    pretrained.for_inference(torch.nn.Linear(2, 2))
    assert os.environ["LRU_CACHE_CAPACITY"] == "7"

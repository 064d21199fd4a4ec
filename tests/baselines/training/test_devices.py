import accelerate
import pytest
import torch

from baselines.training.devices import make_accelerator, memory_advice
from hub.errors import DataError


@pytest.mark.parametrize(
    ("has", "environment", "expected"),
    [
        ({"cuda", "bf16"}, {}, {"mixed_precision": "bf16"}),
        ({"cuda"}, {"LOCAL_RANK": "1"}, {"mixed_precision": "fp16"}),
        ({"cuda"}, {"ACCELERATE_USE_CPU": "1"}, {"cpu": True, "mixed_precision": "no"}),
        ({"mps"}, {}, {"cpu": False, "mixed_precision": "no"}),
        ({"mps"}, {"LOCAL_RANK": "0"}, {"cpu": True, "mixed_precision": "no"}),
    ],
)
def test_accelerate_is_asked_for_the_best_that_the_machine_reports(monkeypatch, has, environment, expected):
    monkeypatch.setattr(accelerate, "Accelerator", dict)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: "cuda" in has)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **_: "bf16" in has)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: "mps" in has)
    monkeypatch.delenv("ACCELERATE_USE_CPU", raising=False)
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    assert make_accelerator(mixed_precision=True) == expected


def test_a_lack_of_memory_is_a_plain_error_and_other_faults_are_not():
    with pytest.raises(DataError, match=r"Out of memory\. Use less"), memory_advice("Use less"):
        torch.empty(2**58)
    with pytest.raises(RuntimeError), memory_advice("Use less"):
        torch.zeros(2) @ torch.zeros(3)

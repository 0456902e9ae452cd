"""The networks' training step, and classifiers that earlier versions saved."""

import gc
import weakref
from pathlib import Path

import numpy as np
import pytest
import torch

from workflow_lib.augmentation.fitting import Stepper, _precision
from workflow_lib.augmentation.prediction import probabilities
from workflow_lib.augmentation.settings import NetworkSettings
from workflow_lib.pipeline.config import ConfigError
from workflow_lib.planning import plan_workflow


@pytest.mark.parametrize("name", ["slices", "volumes"])
def test_a_classifier_of_format_1_gives_its_old_probabilities(name):
    stem = Path(__file__).parent / "classifier_format_1" / name
    old = np.load(stem.with_suffix(".npz"))
    found = probabilities([stem.with_suffix(".safetensors")], old["x"])[0]
    np.testing.assert_allclose(found, old["probabilities"], atol=1e-5)


def test_a_finished_step_is_freed_without_a_collection():
    stepper = Stepper(torch.nn.Linear(2, 2), NetworkSettings())
    stepper(torch.rand(4, 2), torch.arange(4) % 2, 1e-3)
    step = weakref.ref(stepper._run), weakref.ref(stepper)
    gc.disable()
    try:
        del stepper
        assert [reference() for reference in step] == [None, None]
    finally:
        gc.enable()


@pytest.mark.parametrize("native", [False, True])
def test_bfloat16_is_used_only_where_it_is_not_emulated(monkeypatch, native):
    monkeypatch.setattr(torch, "autocast", lambda kind, dtype, enabled, **_: enabled)
    monkeypatch.setattr(
        torch.cuda, "is_bf16_supported", lambda including_emulation: native or including_emulation
    )
    assert _precision(NetworkSettings(), (8, 8), torch.device("cuda")) == native


@pytest.mark.parametrize("study", ["mri", "own_augmentation", "augmentation_robustness"])
def test_a_user_s_classifier_cannot_take_a_built_in_name(tmp_path, study):
    (file := tmp_path / "mine.py").write_text("classifier = None\n")
    methods = {"MLP": {"kind": "classifier", "file": file}}
    with pytest.raises(ConfigError, match="a built-in classifier has that name"):
        plan_workflow({"scale": "smoke", "studies": [study], "methods": methods})

"""Checkpoints, from which a killed job goes on. Loading one runs no code."""

import json
import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from safetensors.torch import save
from torch import Tensor

State = dict[str, Any]  # tensors and JSON values, by name


class Checkpoint:
    """One file, replaced whole at most once in `seconds`."""

    def __init__(self, path: Path, seconds: float = 60) -> None:
        self.path, self.seconds, self.saved = path, seconds, time.monotonic()

    def due(self) -> bool:
        return time.monotonic() - self.saved >= self.seconds

    def save(self, task: str, state: State) -> None:
        """`task` describes what is being computed, so that nothing else resumes from it."""
        tensors = {k: v.detach().cpu().contiguous() for k, v in state.items() if torch.is_tensor(v)}
        values = {key: value for key, value in state.items() if key not in tensors}
        partial = self.path.with_name(f"{self.path.name}.partial")
        partial.write_bytes(save(tensors, {"task": task, "values": json.dumps(values)}))
        partial.replace(self.path)
        self.saved = time.monotonic()

    def load(self, task: str) -> State:
        """The last state saved; empty if there is none."""
        if not self.path.exists():
            return {}
        with safe_open(self.path, "pt") as file:
            if file.metadata()["task"] != task:
                raise ValueError(f"{self.path} is the checkpoint of another task; delete it")
            tensors = {key: file.get_tensor(key).clone() for key in file.keys()}  # noqa: SIM118
            return tensors | json.loads(file.metadata()["values"])


def prefixed(prefix: object, state: Mapping[str, Any]) -> State:
    return {f"{prefix}/{key}": value for key, value in state.items()}


def under(prefix: object, state: State) -> State:
    """The inverse of `prefixed`."""
    start = f"{prefix}/"
    return {key.removeprefix(start): value for key, value in state.items() if key.startswith(start)}


def moments(optimiser: torch.optim.Optimizer, parameters: Iterable[Tensor]) -> State:
    """What a fused Adam knows of these `parameters`."""
    return {
        f"adam/{index}/{name}": value
        for index, parameter in enumerate(parameters)
        for name, value in optimiser.state.get(parameter, {}).items()
    }


def restore_moments(
    optimiser: torch.optim.Optimizer, parameters: Iterable[Tensor], state: State
) -> None:
    for index, parameter in enumerate(parameters):
        if saved := under(f"adam/{index}", state):
            step = saved.pop("step").to(parameter.device)
            # A fused step needs each moment in its parameter's memory layout.
            like = {name: torch.empty_like(parameter).copy_(v) for name, v in saved.items()}
            optimiser.state[parameter] = {"step": step, **like}

"""Timing of calls that are compared."""

import time
from collections.abc import Callable, Mapping
from typing import TypeVar

import numpy as np
import torch

T = TypeVar("T")


def clock(device: torch.device | None = None) -> float:
    """The process's CPU time; on a GPU, the wall time once the card is idle."""
    if device is None or device.type != "cuda":
        return time.process_time()
    torch.cuda.synchronize(device)
    return time.perf_counter()


def timed(call: Callable[[], T], device: torch.device | None = None) -> tuple[T, float]:
    """The result of `call`, and its seconds."""
    start = clock(device)
    return call(), clock(device) - start


def median_seconds(
    calls: Mapping[str, Callable[[], object]],
    count: int,
    device: torch.device | None = None,
    warm_up: int = 1,
) -> dict[str, float]:
    """The calls take turns, so that a busy machine slows them alike; the first turns warm up."""
    seconds: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(count + warm_up):
        for name, call in calls.items():
            seconds[name].append(timed(call, device)[1])
    return {name: float(np.median(values[warm_up:])) for name, values in seconds.items()}

"""The machine a job runs on: its device, its description, and progress messages."""

import platform
import sys
from collections.abc import Iterable
from importlib import metadata
from typing import TYPE_CHECKING, TypeVar

from tqdm import tqdm

from workflow_lib.settings import Device

if TYPE_CHECKING:
    import torch

T = TypeVar("T")


def resolve_device(name: Device) -> "torch.device":
    """The torch device that the `device` setting stands for on this machine."""
    import torch

    if name == "cpu":
        return torch.device("cpu")
    if name == "cuda" and not torch.cuda.is_available():
        raise RuntimeError("device=cuda, but PyTorch finds no GPU here; use device=cpu or auto")
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def describe_device(device: "torch.device | None" = None) -> str:
    """A short name for the hardware behind a result."""
    import torch

    if device is not None and device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return f"{torch.cpu.get_capabilities().get('cpu_name') or platform.machine()} CPU"


def describe_versions() -> str:
    """The versions of Python and of the packages that numbers depend on."""
    packages = ("torch", "numpy", "scipy", "scikit-learn")
    versions = (f"{name} {metadata.version(name)}" for name in packages)
    return ", ".join([f"Python {platform.python_version()}", *versions])


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(1, round(seconds))} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def progress(items: Iterable[T], description: str) -> Iterable[T]:
    """Iterate, printing a line every 20 s: jobs share a terminal and write to logs."""
    line = "{desc}: {n_fmt}/{total_fmt}, {remaining} left\n"
    return tqdm(items, description, file=sys.stderr, delay=20, mininterval=20, bar_format=line)

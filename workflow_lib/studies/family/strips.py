"""The few images that the report shows of each model and sampler."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

# (model, sampler) -> bytes (images, height, width)
Strips = Mapping[tuple[str, str], np.ndarray]


def save_strips(strips: Strips, folder: Path) -> None:
    np.savez_compressed(folder / "strips.npz", *strips.values())
    (folder / "strips.json").write_text(json.dumps(list(strips)), encoding="utf-8")


def load_strips(folders: Iterable[Path]) -> Strips:
    strips = {}
    for folder in folders:
        arrays = np.load(folder / "strips.npz")
        for index, (model, sampler) in enumerate(json.loads((folder / "strips.json").read_bytes())):
            strips[model, sampler] = arrays[f"arr_{index}"]
    return strips

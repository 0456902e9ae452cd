"""A fitted `LatentGeometry` as a folder of arrays and JSON. Loading runs no code from it."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from workflow_lib.analysis.embedding import Given, Trained
from workflow_lib.analysis.fitting import Fit
from workflow_lib.data.own.data import Column

FORMAT_VERSION = 1  # version 0.3 exported only the model, without `geometry.json`
ARRAYS = ("codes", "points", "counted", "labels", "places", "held_out")
PLAIN = ("names", "seed", "method", "measures", "notes", "depth", "header", "width")
TABLES = ("markers", "nuisances")
# What an earlier space in the same folder may have, and this one not.
OPTIONAL = (
    "columns.npz",
    "scaling.npz",
    "whitening.npz",
    "codes.npz",
    "calibration.json",
    "model.json",
    "model.safetensors",
    "precision.safetensors",
)


def save(folder: Path, model: Trained | Given, fit: Fit, options: dict[str, Any]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    others = [name for name in (*OPTIONAL, "rows.npz") if (folder / name).exists()]
    if others and not (folder / "geometry.json").exists():
        raise FileExistsError(f"{folder} holds another {others[0]}; choose a new folder")
    description = {"format_version": FORMAT_VERSION, "options": options}
    description |= {name: getattr(fit, name) for name in PLAIN}
    description |= {name: getattr(fit, name).to_dict("list") for name in TABLES}
    description["columns"] = fit.columns and list(map(asdict, fit.columns))
    text = json.dumps(description, default=lambda scalar: scalar.item())
    for name in others:
        (folder / name).unlink()
    (folder / "geometry.json").write_text(text, encoding="utf-8")
    if isinstance(model, Trained):
        model.save(folder)
        np.savez(folder / "codes.npz", codes=fit.codes[fit.shown], labels=fit.labels[fit.shown])
    np.savez(folder / "rows.npz", allow_pickle=False, **{key: getattr(fit, key) for key in ARRAYS})


def load(folder: Path) -> tuple[Trained | None, Fit, dict[str, Any]]:
    """The model unless it was the user's, the fit, and the estimator's parameters."""
    if not (folder / "geometry.json").exists():
        return _load_export(folder)
    description = json.loads((folder / "geometry.json").read_bytes())
    if (version := description["format_version"]) > FORMAT_VERSION:
        raise ValueError(f"{folder} has the newer format {version}; upgrade latentbench")
    with np.load(folder / "rows.npz") as arrays:
        fields = {name: arrays[name] for name in ARRAYS}
    fields |= {name: description[name] for name in PLAIN}
    fields |= {name: pd.DataFrame(description[name]) for name in TABLES}
    fields["columns"] = description["columns"] and list(map(Column.of, description["columns"]))
    fit = Fit(*(fields[name] for name in ("codes", "points", "counted", "names", "seed")))
    vars(fit).update(fields)
    trained = Trained.load(folder) if (folder / "model.json").exists() else None
    return trained, fit, description["options"]


def _load_export(folder: Path) -> tuple[Trained, Fit, dict[str, Any]]:
    """It has up to 2,000 training rows' codes, without names. They are clustered here."""
    if not (folder / "scaling.npz").exists():
        raise FileNotFoundError(f"{folder} is no saved LatentGeometry: it has no geometry.json")
    trained = Trained.load(folder)
    with np.load(folder / "codes.npz") as arrays:
        codes = arrays["codes"].astype(float)
    distinct = np.sort(np.unique(codes, return_index=True, axis=0)[1])
    fit = Fit(codes, codes, distinct, [f"code {row + 1}" for row in range(len(codes))], seed=0)
    fit.notes = ["Saved by version 0.3: the rows are some training rows, clustered by their codes."]
    fit.width = trained.inputs.shape[0]
    fit.arrange(None)
    return trained, fit, {"latent_dim": codes.shape[1]}

"""The workflow's config, checked before any job starts."""

import difflib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar, get_args, get_origin

from pydantic import BaseModel, Field, ValidationError, field_validator

from workflow_lib.data.settings import Dataset
from workflow_lib.methods import Method
from workflow_lib.settings import Device, Scale, Settings, Several

S = TypeVar("S", bound=Settings)


class ConfigError(ValueError):
    """A mistake in the config. The message names the key and is meant for the user."""


class Config(Settings):
    """The top level of config.yaml."""

    scale: Scale = Field("laptop", description="Sizes, from a quick check to the sources' own")
    studies: Several[str] | None = Field(None, description="null runs the default ones")
    device: Device = Field("auto", description="On a cluster, only cuda is sure to get GPUs")
    gpu_partition: str | None = Field(None, description="SLURM's partition for every GPU job")
    seed: int = Field(0, ge=0, lt=2**31, description="Repeat r of a study uses seed + r")
    data_dir: Path | None = Field(None, description="The full data sets; null downloads them")
    datasets: dict[str, Dataset] = Field({}, description="Your own data, by name")
    methods: dict[str, Method] = Field({}, description="Your own methods, by name")
    settings: dict[str, dict[str, Any]] = Field({}, description="Changes to single studies")

    @field_validator("data_dir")
    @classmethod
    def _existing_folder(cls, folder: Path | None) -> Path | None:
        if folder is not None and not (folder := folder.expanduser()).is_dir():
            raise ValueError("there is no such folder")
        return folder


def unknown(kind: str, name: str, known: Iterable[str]) -> str:
    """A message for a name that is not among the `known` ones."""
    known = sorted(known)
    close = difflib.get_close_matches(name, known, n=1)
    return f"unknown {kind} '{name}'; " + (
        f"did you mean '{close[0]}'?" if close else f"choose from {', '.join(known)}"
    )


def validated(model: type[S], values: Mapping[str, Any], prefix: str = "") -> S:
    """`values` as `model`, or a ConfigError that lists every mistake under its dotted key."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        lines = []
        for mistake in error.errors():
            path = [str(part) for part in mistake["loc"]]
            if mistake["type"] == "extra_forbidden":
                reason = unknown("key", path[-1], _keys(model, path[:-1]))
            else:
                reason = mistake["msg"].removeprefix("Value error, ")
                shown = path and not isinstance(mistake["input"], Mapping)
                reason += f" (got {mistake['input']!r})" if shown else ""
            lines.append(f"config: {(prefix + '.'.join(path)).rstrip('.')}: {reason}")
        raise ConfigError("\n".join(lines)) from None


def _keys(annotation: Any, path: list[str]) -> list[str]:
    """The keys of the settings at `path`, through mappings, lists and alternatives."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        if not path:
            return list(annotation.model_fields)
        field = annotation.model_fields.get(path[0])
        return _keys(field.annotation, path[1:]) if field else []
    inner = path[1:] if get_origin(annotation) in (dict, list, tuple) else path
    return [key for part in get_args(annotation) for key in _keys(part, inner)]

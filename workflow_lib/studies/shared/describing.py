"""A study's settings in words."""

import json
from collections.abc import Iterator
from typing import Any, get_args

from pydantic import BaseModel

from workflow_lib.settings import Scale
from workflow_lib.studies.shared.study import Study


def _descriptions(settings: BaseModel, prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, field in type(settings).model_fields.items():
        if isinstance(value := getattr(settings, key), BaseModel):
            yield from _descriptions(value, f"{prefix}{key}.")
        else:
            yield prefix + key, field.description or ""


def describe(study: Study[Any]) -> Iterator[str]:
    """For each setting, its meaning and its value at each scale."""
    scales = {scale: study.at(scale) for scale in get_args(Scale)}
    values = {scale: settings.model_dump(mode="json") for scale, settings in scales.items()}
    for key, description in _descriptions(scales["paper"]):
        shown = {}
        for scale, value in values.items():
            for part in key.split("."):
                value = value[part]
            shown[scale] = json.dumps(value, ensure_ascii=False)
        by_scale = "; ".join(f"{scale} {value}" for scale, value in shown.items())
        yield f"{key}: {description}\n    {shown['paper'] if len(set(shown.values())) == 1 else by_scale}"

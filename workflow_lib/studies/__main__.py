"""Print a study's settings: `python -m workflow_lib.studies NAME`."""

import argparse
import json
from collections.abc import Iterator
from typing import get_args

from pydantic import BaseModel

from workflow_lib.settings import Scale
from workflow_lib.studies import STUDIES


def _descriptions(settings: BaseModel, prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, field in type(settings).model_fields.items():
        if isinstance(value := getattr(settings, key), BaseModel):
            yield from _descriptions(value, f"{prefix}{key}.")
        else:
            yield prefix + key, field.description or ""


def describe(name: str) -> Iterator[str]:
    """For each setting, its meaning and its value at each scale."""
    scales = {scale: STUDIES[name].at(scale) for scale in get_args(Scale)}
    values = {scale: settings.model_dump(mode="json") for scale, settings in scales.items()}
    for key, description in _descriptions(scales["paper"]):
        shown = {}
        for scale, value in values.items():
            for part in key.split("."):
                value = value[part]
            shown[scale] = json.dumps(value, ensure_ascii=False)
        by_scale = "; ".join(f"{scale} {value}" for scale, value in shown.items())
        yield f"{key}: {description}\n    {shown['paper'] if len(set(shown.values())) == 1 else by_scale}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Print a study's settings.")
    parser.add_argument("study", choices=list(STUDIES))
    print(*describe(parser.parse_args().study), sep="\n")

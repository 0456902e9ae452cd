"""The settings in words, and as a JSON schema."""

import json
from collections.abc import Iterator
from typing import Any, get_args

from pydantic import BaseModel, create_model

from workflow_lib.pipeline.config import Config
from workflow_lib.planning import STUDIES
from workflow_lib.settings import Scale, Settings
from workflow_lib.studies.shared.study import Study


def _descriptions(settings: BaseModel, prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, field in type(settings).model_fields.items():
        if isinstance(value := getattr(settings, key), BaseModel):
            yield from _descriptions(value, f"{prefix}{key}.")
        else:
            yield prefix + key, field.description or ""


def settings_of(study: Study[Any]) -> Iterator[tuple[str, str, str]]:
    """For each setting, its key, its meaning and its value at each scale."""
    scales = {scale: study.at(scale) for scale in get_args(Scale)}
    values = {scale: settings.model_dump(mode="json") for scale, settings in scales.items()}
    for key, description in _descriptions(scales["paper"]):
        shown = {}
        for scale, value in values.items():
            for part in key.split("."):
                value = (value or {}).get(part)
            shown[scale] = json.dumps(value, ensure_ascii=False)
        by_scale = "; ".join(f"{scale} {value}" for scale, value in shown.items())
        yield key, description, shown["paper"] if len(set(shown.values())) == 1 else by_scale


def config_schema() -> dict[str, Any]:
    """The schema of config.yaml, with each study's settings."""
    fields: dict[str, Any] = {name: (study.settings, None) for name, study in STUDIES.items()}
    changes = create_model("Changes", __base__=Settings, **fields)
    whole = create_model("Config", __base__=Config, settings=(changes, None))
    schema = whole.model_json_schema()
    schema["properties"]["studies"]["anyOf"][0]["items"] = {"enum": list(STUDIES)}
    for name, definition in schema["$defs"].items():
        if name not in ("Dataset", "Method"):  # changes to a scale: any key may be left out
            definition.pop("required", None)
            for field in definition.get("properties", {}).values():
                field.pop("default", None)
    return _lenient(schema)


def _lenient(node: Any) -> Any:
    """The schema with a lone value allowed for a list of one, as in `Several`."""
    if isinstance(node, list):
        return list(map(_lenient, node))
    if not isinstance(node, dict):
        return node
    node = {k: _lenient(v) for k, v in node.items() if not (k == "title" and isinstance(v, str))}
    if node.get("minItems") == 1 and "items" in node:
        about = {"description": node.pop("description")} if "description" in node else {}
        return about | {"anyOf": [node, node["items"]]}
    return node

"""What every group of settings shares."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field
from pydantic_core import to_jsonable_python

Scale = Literal["smoke", "laptop", "reference", "paper"]
Device = Literal["auto", "cpu", "cuda"]
# What a job knows of its place in a study: `dataset`, `seed`, and factors such as `d`.
Context = dict[str, int | float | str]
T = TypeVar("T")


class Settings(BaseModel):
    """Immutable, validated settings; an unknown key is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _distinct(values: tuple[Any, ...]) -> tuple[Any, ...]:
    if len(set(values)) < len(values):
        raise ValueError("each value may appear only once")
    return values


# One or more distinct values; a lone value stands for a list of one.
Several = Annotated[
    tuple[T, ...], Field(min_length=1), BeforeValidator(_as_list), AfterValidator(_distinct)
]


def merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """`base` with `changes` applied; nested mappings merge, anything else is replaced."""
    result = dict(base)
    for key, value in changes.items():
        nested = isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        result[key] = merged(base[key], value) if nested else value
    return result


def shareable(value: Any) -> Any:
    """Settings as JSON data, with each path cut to its last part: reports leave the machine."""
    if isinstance(value, BaseModel):
        value = value.model_dump()
    if isinstance(value, Mapping):
        return {str(key): shareable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [shareable(item) for item in value]
    return value.name if isinstance(value, Path) else to_jsonable_python(value)


def flattened(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested mappings as one mapping with dotted keys."""
    result = {}
    for key, value in values.items():
        if isinstance(value, Mapping):
            result.update(flattened(value, f"{prefix}{key}."))
        else:
            result[prefix + key] = value
    return result

"""The scripts that jobs run: where they lie, their hashes, and the arguments that they take.

Planning imports no script, since most need torch. So signatures are read from the source.
"""

import ast
import os
from collections.abc import Iterable, Iterator, Mapping
from itertools import product
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from workflow_lib.pipeline.checksums import checksum
from workflow_lib.pipeline.fingerprint import Fingerprints

GIVEN = ("out", "resume")  # parameters that the launcher fills
OURS = ("workflow_lib", "latentbench")  # the hash follows these name by name
LEAVES: dict[str, Any] = {
    "int": int,
    "float": int | float,
    "str": str,
    "bool": bool,
    "Path": os.PathLike,
}
Field = tuple[str, ast.expr | None, bool]  # the defining module, the annotation, and "required"


def _own_files(method: Path) -> list[Path]:
    """A user's file, then the modules that it imports and the files that it names, in turn.

    They are looked for beside the file that mentions them, and in the working folder.
    """
    found = [method.resolve()]
    for file in found:
        names: list[str] = []
        for node in ast.walk(ast.parse(file.read_bytes(), file)) if file.suffix == ".py" else ():
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                names.append(node.value)
            elif isinstance(node, ast.Import | ast.ImportFrom):
                package = getattr(node, "module", None) or ""
                for module in (package, *(f"{package}.{alias.name}" for alias in node.names)):
                    stem = module.strip(".").replace(".", "/")
                    names += [f"{stem}.py", f"{stem}/__init__.py"] * bool(stem)
        for name, folder in product(names, (file.parent, Path.cwd())):
            if os.path.isfile(folder / name) and name.split("/")[0] not in OURS:  # noqa: PTH113
                found += {(folder / name).resolve()} - set(found)
    return found


class Stages:
    """Scripts by the stem of their path. `salt` counts in every hash."""

    def __init__(self, scripts: Iterable[Path], salt: str = "") -> None:
        self.paths: dict[str, Path] = {}
        for path in scripts:
            if self.paths.setdefault(path.stem, path) != path:
                raise ValueError(f"{path} and {self.paths[path.stem]} need different names")
        self._code, self._salt = Fingerprints(self.paths), salt

    def hash(self, script: str) -> str:
        return self._code.of(script) + self._salt

    def imports(self, file: Path) -> str:
        """A hash of what an input file imports and reads, if it is Python."""
        if file.suffix != ".py":
            return ""
        used = _own_files(file)
        code = (self._code.imported_by(path) for path in used if path.suffix == ".py")
        return "".join([*code, *map(checksum, used[1:])])

    def check(self, script: str, arguments: Mapping[str, Any]) -> None:
        """Raise a TypeError unless the script's `main` takes these arguments."""
        module, main = self._code.definition(f"scripts.{script}", "main") or ("", None)
        if not isinstance(main, ast.FunctionDef):
            raise TypeError(f"there is no stage {script}.py with a function `main`")
        required = len(main.args.args) - len(main.args.defaults)
        fields: dict[str, Field] = {
            parameter.arg: (module, parameter.annotation, index < required)
            for index, parameter in enumerate(main.args.args)
            if parameter.arg not in GIVEN
        }
        if mistakes := list(self._record(arguments, fields, "")):
            raise TypeError(f"a job of {script}.py: {'; '.join(mistakes)}")

    def _record(
        self, values: Mapping[str, Any], fields: Mapping[str, Field], prefix: str
    ) -> Iterator[str]:
        yield from (f"`{prefix}{key}` is not taken" for key in values if key not in fields)
        for key, (module, annotation, required) in fields.items():
            if key in values:
                yield from self._mistakes(values[key], module, annotation, prefix + key)
            elif required:
                yield f"`{prefix}{key}` is missing"

    def _mistakes(self, value: Any, module: str, kind: ast.expr | None, key: str) -> Iterator[str]:
        """Whatever is not recognised here passes, and is left to the job's own validation."""
        fits = True
        match kind:
            case ast.Constant(value=None):
                fits = value is None
            case ast.BinOp(left=left, right=right):
                found = [list(self._mistakes(value, module, side, key)) for side in (left, right)]
                yield from found[0] if all(found) else ()
            case ast.Name(id=name) if name in LEAVES:
                fits = isinstance(value, LEAVES[name])
            case ast.Subscript(value=ast.Name(id="list" | "Survivors"), slice=element):
                fits = isinstance(value, list | tuple)
                for item in value if fits else ():
                    yield from self._mistakes(item, module, element, key)
            case ast.Subscript(value=ast.Name(id="dict"), slice=ast.Tuple(elts=[_, element])):
                fits = isinstance(value, Mapping)
                for item in value.values() if fits else ():
                    yield from self._mistakes(item, module, element, key)
            case ast.Name(id=name) if fields := self._fields(module, name):
                record = vars(value) if isinstance(value, BaseModel) else value
                fits = isinstance(record, Mapping)
                if fits and type(value).__name__ != name:
                    yield from self._record(record, fields, f"{key}.")
        if not fits and kind:
            yield f"`{key}` must be {ast.unparse(kind)}, not {type(value).__name__}"

    def _fields(self, module: str, name: str) -> dict[str, Field]:
        """The fields of one of our classes, with those of its bases."""
        module, found = self._code.definition(module, name) or ("", None)
        if not isinstance(found, ast.ClassDef):
            return {}
        fields: dict[str, Field] = {}
        for base in found.bases:
            fields |= self._fields(module, ast.unparse(base))
        for line in found.body:
            if isinstance(line, ast.AnnAssign):
                fields[ast.unparse(line.target)] = (module, line.annotation, line.value is None)
        return fields

"""A hash of exactly the code that a script can reach.

Starting from the script's `main`, names are followed through the library's imports, one top-level
definition at a time. Comments, docstrings and layout do not count; the versions of the
third-party packages that the reached code names do.
"""

import ast
import hashlib
import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cache, cached_property
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

PACKAGE = "workflow_lib"
DISTRIBUTIONS = {"sklearn": "scikit-learn", "PIL": "pillow"}
Symbol = tuple[str, str | None]  # a module, and a name in it or None for all of it


class _Module:
    """A source file, indexed by the names that it defines and imports."""

    def __init__(self, path: Path) -> None:
        tree = ast.parse(path.read_bytes(), path)
        self.imports: dict[str, list[Symbol]] = defaultdict(list)
        self.definitions: dict[str, list[ast.stmt]] = defaultdict(list)
        self.effects: list[ast.stmt] = []  # run on import, so they count with any definition
        for node in _statements(tree):
            self._index_import(node)
            if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
                node.body = [statement for statement in node.body if not _is_text(statement)]
        for statement in tree.body:
            if isinstance(statement, ast.Import | ast.ImportFrom):
                continue
            name = _defined_name(statement)
            (self.definitions[name] if name else self.effects).append(statement)

    def _index_import(self, node: ast.AST) -> None:
        if isinstance(node, ast.Import):
            for alias in node.names:
                self.imports[alias.asname or alias.name.split(".")[0]].append((alias.name, None))
        elif isinstance(node, ast.ImportFrom):
            if node.level or node.names[0].name == "*":
                raise ValueError(f"line {node.lineno}: imports must be absolute and name by name")
            for alias in node.names:
                self.imports[alias.asname or alias.name].append((str(node.module), alias.name))

    @cached_property
    def names(self) -> list[str]:
        return [*self.definitions, *self.imports]


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    """`node` and every statement under it; expressions, which are most of a tree, are skipped."""
    yield node
    for part in ("body", "orelse", "finalbody", "handlers", "cases"):
        for child in getattr(node, part, ()):
            yield from _statements(child)


def _is_text(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


def _defined_name(statement: ast.stmt) -> str | None:
    match statement:
        case (
            ast.FunctionDef(name=name)
            | ast.ClassDef(name=name)
            | ast.Assign(targets=[ast.Name(id=name)])
            | ast.AnnAssign(target=ast.Name(id=name))
        ):
            return name
    return None


def _uses(node: ast.AST) -> Iterator[tuple[str, str | None]]:
    """Each name under `node`, with the attribute read from it, if any."""
    match node:
        case ast.Attribute(value=ast.Name(id=name), attr=attribute):
            yield name, attribute
        case ast.Name(id=name):
            yield name, None
        case _:
            for child in ast.iter_child_nodes(node):
                yield from _uses(child)


@cache
def _version(package: str) -> str:
    try:
        return metadata.version(DISTRIBUTIONS.get(package, package))
    except metadata.PackageNotFoundError:
        return "absent"  # an optional peer: installing it changes the hash


class Fingerprints:
    """Hashes of `scripts`, by name, against the library in `library`."""

    def __init__(
        self, scripts: Mapping[str, Path], library: Path = Path(__file__).parents[1]
    ) -> None:
        self._paths = {f"scripts.{name}": path for name, path in scripts.items()}
        for path in library.rglob("*.py"):
            parts = path.relative_to(library).with_suffix("").parts
            self._paths[".".join([PACKAGE, *parts]).removesuffix(".__init__")] = path
        self._module = cache(lambda name: _Module(self._paths[name]))
        self._expand = cache(self._code_and_references)
        self.of = cache(self._hash)

    def imported_by(self, file: Path) -> str:
        """A hash of what a user's `file` imports, so that installing a missing package reruns it."""
        symbols: set[Symbol] = set()
        for node in ast.walk(ast.parse(file.read_bytes(), file)):
            if isinstance(node, ast.Import):
                symbols |= {(alias.name, None) for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and node.module:
                names = (None if alias.name == "*" else alias.name for alias in node.names)
                symbols |= {self._target(node.module, name, None) for name in names}
        packages = sorted({module.split(".")[0] for module, _ in symbols})
        return self._reached(symbols) + str([name for name in packages if not find_spec(name)])

    def definition(self, module_name: str, name: str) -> tuple[str, ast.stmt] | None:
        """The module and the statement that define `name`, if they are ours."""
        if module_name not in self._paths:
            return None
        module = self._module(module_name)
        if name in module.definitions:
            return module_name, module.definitions[name][-1]
        for source, imported in module.imports.get(name, []):
            return self.definition(source, imported or name)
        return None

    def _hash(self, script: str) -> str:
        return self._reached({(f"scripts.{script}", "main")})

    def _reached(self, pending: set[Symbol]) -> str:
        code: set[str] = set()
        seen: set[Symbol] = set()
        while pending:
            seen.add(symbol := pending.pop())
            texts, references = self._expand(symbol)
            code |= texts
            pending |= references - seen
        return hashlib.sha256("\n".join(sorted(code)).encode()).hexdigest()

    def _code_and_references(self, symbol: Symbol) -> tuple[set[str], set[Symbol]]:
        module_name, name = symbol
        if module_name not in self._paths:
            package = module_name.split(".")[0]
            standard = package in sys.stdlib_module_names
            return {f"{module_name}:{name} {'' if standard else _version(package)}"}, set()
        module = self._module(module_name)
        names = module.names if name is None else [name]
        statements = module.effects + [s for n in names for s in module.definitions.get(n, [])]
        used = {use for statement in statements for use in _uses(statement)}
        code = {f"{module_name}: {ast.unparse(statement)}" for statement in statements}
        references: set[Symbol] = set()
        for used_name, attribute in used | {(n, None) for n in names}:
            if used_name in module.definitions:
                references.add((module_name, used_name))
            for source, imported in module.imports.get(used_name, []):
                code.add(f"{module_name}: {used_name} = {source}:{imported}")
                references.add(self._target(source, imported, attribute))
        return code, references

    def _target(self, source: str, imported: str | None, attribute: str | None) -> Symbol:
        """What an import refers to: `module.name` reaches one name, a bare `module` all."""
        if f"{source}.{imported}" in self._paths:
            return f"{source}.{imported}", attribute
        return source, imported

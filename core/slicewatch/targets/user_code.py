"""Finds and hashes a user's `module:function`, and loads it here or in their own interpreter."""

import ast
import json
import os
import re
import shutil
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from slicewatch.disk.files import read_text
from slicewatch.guest import capture, loading
from slicewatch.guest.calling import described, parameters_of
from slicewatch.guest.loading import Source
from slicewatch.model.defaults import STORAGE
from slicewatch.model.errors import InputError
from slicewatch.model.hashing import digest
from slicewatch.model.phrases import one_line, suggest
from slicewatch.model.redaction import redact, secrets_in_environment
from slicewatch.targets import workers

_IMPORT = re.compile(r"(?m)^\s*((?:from \S+ )?import (?:\([^)]*\)|.*))")
_SIGNS_OF_A_ROOT = ("pyproject.toml", "setup.py", ".git")
_OR_ITS_OWN = ', or name the Python of its own environment as "interpreter"'
_USUAL_TIMEOUT: float = STORAGE["TargetSpec"]["timeout"]
#: A worker that is silent for this share of a timeout is frozen. That leaves time to ask again.
_PATIENCE = 1 / 8


class UserFunction:
    def __init__(
        self, reference: str, folder: Path, interpreter: str | None, timeout: float | None
    ) -> None:
        self.label = reference
        self._module, self._name = reference.split(":")
        self.folder, self._interpreter = folder.resolve(), interpreter
        self._patience = max(1.0, _PATIENCE * (timeout or _USUAL_TIMEOUT))
        self._roots = _roots_of(self.folder) if interpreter else [self.folder]
        self._texts, self._imported = self._source_files()
        self.files = {name: each.path for name, each in self._texts.items()}
        #: The hash of the module and of each module that it imports from the same place.
        self.sources = {name: digest(each.text) for name, each in self._texts.items()}

    def load(self) -> Callable[..., Any]:
        try:
            if self._interpreter:
                workers.started(self._start)
                return workers.stand_in(self._start, self._name, self._patience)
            module = loading.load(self._module, self._texts, [str(self.folder)])
            return loading.function_in(module, self._name)
        except InputError:
            raise
        except (Exception, SystemExit) as error:
            kind, _, names = described(error)[0].partition(": ")
            if kind == loading.NoFunction.__name__:
                raise InputError(
                    f'{self.files[self._module]}: there is no function "{self._name}". '
                    + suggest(self._name, names.split(), "Functions")
                ) from None
            there = f" in {self._interpreter}" if self._interpreter else _OR_ITS_OWN
            raise InputError(
                f'Importing "{self._module}" failed: {describe(error)}. Mend the module, or '
                f"install what it needs{there}."
            ) from None

    def watch(self) -> tuple[list[str], list[str]]:
        """As `capture.instrument`, once it is loaded."""
        if self._interpreter:
            return workers.started(self._start)
        return capture.instrument(self._imported, self._texts)

    @cached_property
    def _start(self) -> workers.Start:
        order = {
            "module": self._module,
            "sources": {name: [str(path), text] for name, (path, text) in self._texts.items()},
            "roots": list(map(str, self._roots)),
            "imported": sorted(self._imported),
        }
        python = find_interpreter(str(self._interpreter), self.folder)
        return workers.Start(python, project_root(self.folder), json.dumps(order))

    def _source_files(self) -> tuple[dict[str, Source], set[str]]:
        """And the name of every module that they import."""
        roots, package = self._roots, None
        if not _file_of(self._module, roots):
            # From site-packages only the module's own package counts, not every library it uses.
            roots, package = self._installed_roots(), self._module.partition(".")[0]
        if not _file_of(self._module, roots):
            raise InputError(
                f"{self.folder / self._module.replace('.', '/')}.py: there is no such file. Put "
                "the module beside the suite file, or install it."
            )
        files: dict[str, Source] = {}
        waiting, seen = [self._module], set[str]()
        while waiting:
            seen.add(name := waiting.pop())
            belongs = name and package in (None, name.partition(".")[0])
            if belongs and name not in files and (path := _file_of(name, roots)):
                files[name] = Source(path, read_text(path))
                waiting += [name.rpartition(".")[0], *self._imports_of(name, files[name])]
        return files, seen - files.keys()

    def _imports_of(self, module: str, source: Source) -> list[str]:
        try:
            return list(_imports(module, source.path, ast.parse(source.text)))
        except SyntaxError as error:
            if not self._interpreter:
                raise InputError(
                    f"{source.path}, line {error.lineno}: {error.msg}. Mend that line."
                ) from None
        # The app's Python may be newer than ours, and will say so if it is a mistake.
        found: list[str] = []
        for statement in _IMPORT.findall(source.text):
            with suppress(SyntaxError):
                found += _imports(module, source.path, ast.parse(statement))
        return found

    def _installed_roots(self) -> list[Path]:
        if self._interpreter:
            home = find_interpreter(self._interpreter, self.folder).parents[1]
            return [*home.glob("lib/*/site-packages"), home / "Lib/site-packages"]
        found = PathFinder.find_spec(self._module.partition(".")[0])
        if found is None or found.origin is None:
            return []
        return [Path(found.origin).parents[1 if found.submodule_search_locations else 0]]


def project_root(folder: Path) -> Path:
    """The nearest folder that is a project's, or else the one that has an environment."""
    places = [folder, *folder.parents]
    for signs in (_SIGNS_OF_A_ROOT, (".venv/pyvenv.cfg", "venv/pyvenv.cfg", "requirements.txt")):
        found = (p for p in places if p != Path.home() and any((p / s).exists() for s in signs))
        if root := next(found, None):
            return root
    return folder


def _roots_of(folder: Path) -> list[Path]:
    """From the suite's folder up to the project's."""
    root = project_root(folder)
    between = [each for each in (folder, *folder.parents) if each.is_relative_to(root)]
    return [*between, *(each / "src" for each in between if (each / "src").is_dir())]


def find_interpreter(written: str, folder: Path) -> Path:
    """Its links are not followed, since an environment's Python is a link to another."""
    named = Path(written).expanduser()
    places = [Path(os.path.normpath(root / named)) for root in (folder, project_root(folder))]
    inside = (place / name for place in places for name in ("bin/python", "Scripts/python.exe"))
    on_path = shutil.which(written) if written == named.name else None
    found = next(filter(Path.is_file, (*places, *inside)), None) or on_path
    if found is None:
        raise InputError(
            f"{places[0]}: there is no such interpreter. Make the app's environment, or correct "
            '"interpreter".'
        )
    return Path(found)


def given_what_it_takes(
    function: Callable[..., Any], positional: int, offered: Mapping[str, Any], then: str = ""
) -> Callable[..., Any]:
    """Binds those of `offered` that it names after its first parameters.

    One more parameter that it needs, whatever its name, gets `offered[then]`.
    """
    rest = parameters_of(function)[positional:]
    named = {each.name: offered[each.name] for each in rest if each.name in offered}
    if then and rest and rest[0].name not in offered and rest[0].default is rest[0].empty:
        named[rest[0].name] = offered[then]
    return partial(function, **named) if named else function


def check_room_for(calls: int) -> None:
    """Each call of a plain function has a thread, which a limit on memory or tasks may refuse."""
    tried, started = threading.Event(), []
    try:
        for _ in range(calls):
            (thread := threading.Thread(target=tried.wait, daemon=True)).start()
            started.append(thread)
    except (RuntimeError, MemoryError):
        pass
    tried.set()
    for thread in started:
        thread.join()
    if len(started) < calls:
        raise InputError(
            f"A concurrency of {calls:,} needs as many threads, and this machine allows about "
            f'{len(started):,}. Lower it to half of that, or write the function with "async def".'
        )


def describe(error: BaseException) -> str:
    """An exception in one line, with the place where it was raised and without keys."""
    said, where = described(error)
    return one_line(redact(said, secrets_in_environment()), 640) + where


def _file_of(module: str, roots: Sequence[Path]) -> Path | None:
    bases = (root.joinpath(*module.split(".")) for root in roots)
    files = (path for base in bases for path in (base / "__init__.py", base.with_suffix(".py")))
    return next(filter(Path.is_file, files), None)


def _imports(module: str, path: Path, tree: ast.AST) -> Iterator[str]:
    package = module.split(".") if path.name == "__init__.py" else module.split(".")[:-1]
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif named := _named_in_a_call(node):
            yield named
        elif isinstance(node, ast.ImportFrom):
            parents = package[: len(package) - node.level + 1] if node.level else []
            base = [*parents, node.module] if node.module else parents
            yield ".".join(base)
            yield from (".".join([*base, alias.name]) for alias in node.names)


def _named_in_a_call(node: ast.AST) -> str | None:
    """As in importlib.import_module("helper")."""
    match node:
        case ast.Call(
            func=ast.Name(id=name) | ast.Attribute(attr=name), args=[ast.Constant(str(module)), *_]
        ) if name in ("import_module", "__import__"):
            return module if re.fullmatch(r"[\w-]+(\.[\w-]+)*", module) else None
    return None

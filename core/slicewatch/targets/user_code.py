"""Finds, hashes and calls a user's `module:function`, from the very text that was hashed.

The disk may have changed since, bytecode may be stale, and a long-lived process may hold an older
version. None of them must run under the new hash.
"""

import ast
import asyncio
import importlib
import inspect
import re
import sys
import threading
import time
import traceback
from collections.abc import Awaitable, Callable, Iterator, Mapping
from concurrent.futures import Future
from functools import cache, partial
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import spec_from_file_location
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, NamedTuple

from slicewatch._util.event_loop import loop_on_a_thread
from slicewatch.disk.files import read_text
from slicewatch.model.errors import InputError
from slicewatch.model.hashing import digest
from slicewatch.model.phrases import one_line, suggest
from slicewatch.model.redaction import redact, secrets_in_environment


class Source(NamedTuple):
    path: Path
    text: str


class _Loader(SourceFileLoader):
    def __init__(self, name: str, source: Source) -> None:
        super().__init__(name, str(source.path))
        self.source = source

    def get_code(self, fullname: str) -> CodeType:
        return compile(self.source.text, self.path, "exec", dont_inherit=True)


class _Finder(MetaPathFinder):
    """It stays installed, since a function may import a helper only when it is called."""

    def __init__(self) -> None:
        self.sources: dict[str, Source] = {}

    def find_spec(
        self, fullname: str, path: object = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        source = self.sources.get(fullname)
        if source is None or target is not None or not source.path.is_file():  # as on a reload
            return None
        return spec_from_file_location(fullname, source.path, loader=_Loader(fullname, source))


_finder = _Finder()
_lock = threading.RLock()
#: For each module, all the sources that were in force when it was imported.
_imported: dict[str, tuple[ModuleType, Mapping[str, Source]]] = {}


def load(module: str, sources: Mapping[str, Source], folder: Path) -> ModuleType:
    """`sources` are the module's own and its helpers'."""
    with _lock:
        sys.path[:] = [str(folder), *(entry for entry in sys.path if entry != str(folder))]
        known, then = _imported.get(module, (None, {}))
        is_in_force = all(_is_in_force(name, each) for name, each in sources.items())
        if known and known is sys.modules.get(module) and then == sources and is_in_force:
            return known
        for name in sources:
            _forget(name)
        _finder.sources.update(sources)
        if _finder not in sys.meta_path:
            sys.meta_path.insert(0, _finder)
        importlib.invalidate_caches()
        _imported[module] = importlib.import_module(module), dict(sources)
        return _imported[module][0]


def any_was_imported() -> bool:
    return bool(_finder.sources)


def _is_in_force(name: str, source: Source) -> bool:
    loader = getattr(sys.modules.get(name), "__loader__", None)
    is_ours = name not in sys.modules or (isinstance(loader, _Loader) and loader.source == source)
    return is_ours and _finder.sources.get(name) == source


def _forget(name: str) -> None:
    sys.modules.pop(name, None)
    # A folder without __init__.py is a package too, and would hand out the old module.
    package, _, own = name.rpartition(".")
    if package in sys.modules:
        vars(sys.modules[package]).pop(own, None)


class UserFunction:
    def __init__(self, reference: str, folder: Path) -> None:
        self.label = reference
        self._module, self._name = reference.split(":")
        self._folder = folder.resolve()
        self._texts = _source_files(self._module, self._folder)
        self.files = {name: each.path for name, each in self._texts.items()}
        #: The hash of the module and of each module that it imports from the same place.
        self.sources = {name: digest(each.text) for name, each in self._texts.items()}

    def load(self) -> Callable[..., Any]:
        try:
            module = load(self._module, self._texts, self._folder)
        except (Exception, SystemExit) as error:
            raise InputError(
                f'Importing "{self._module}" failed: {describe(error)}. Mend the module, or '
                "install what it needs."
            ) from None
        function = getattr(module, self._name, None)
        if not callable(function):
            names = [name for name, value in vars(module).items() if inspect.isfunction(value)]
            raise InputError(
                f'{self.files[self._module]}: there is no function "{self._name}". '
                + suggest(self._name, names, "Functions")
            )
        return function  # type: ignore[no-any-return]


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


def parameters_of(function: Callable[..., Any]) -> list[inspect.Parameter]:
    try:
        found = inspect.signature(function).parameters.values()
    except ValueError:  # some built-in functions have no signature
        return []
    return [each for each in found if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]


async def call_timed(function: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    """What a sync or async function returns, and the milliseconds that it took."""
    if inspect.iscoroutinefunction(function):
        result, seconds = function(*arguments), 0.0
    else:
        result, seconds = await _in_daemon_thread(function, arguments)
    if inspect.isawaitable(result):
        waiting = asyncio.run_coroutine_threadsafe(_timed(result), _loop_for_users())
        result, more = await asyncio.wrap_future(waiting)
        seconds += more
    return result, seconds * 1000


async def _timed(work: Awaitable[Any]) -> tuple[Any, float]:
    started = time.perf_counter()
    try:
        return await work, time.perf_counter() - started
    except Exception:
        raise
    except BaseException as error:
        if (task := asyncio.current_task()) and task.cancelling():
            raise  # the run's own timeout or end
        raise RuntimeError(describe(error)) from None


@cache
def _loop_for_users() -> asyncio.AbstractEventLoop:
    """Apart from the run's, whose timeouts a coroutine that blocks would stop too."""
    return loop_on_a_thread()


def _in_daemon_thread(
    function: Callable[..., Any], arguments: tuple[Any, ...]
) -> asyncio.Future[tuple[Any, float]]:
    # Not an executor: its threads are joined at exit, so one hung call would hang the process.
    outcome: Future[tuple[Any, float]] = Future()
    outcome.set_running_or_notify_cancel()

    def work() -> None:
        started = time.perf_counter()
        try:
            outcome.set_result((function(*arguments), time.perf_counter() - started))
        except BaseException as error:
            # asyncio can't carry the likes of SystemExit, StopIteration and pytest.fail.
            ordinary = isinstance(error, Exception) and not isinstance(error, StopIteration)
            outcome.set_exception(error if ordinary else RuntimeError(describe(error)))

    threading.Thread(target=work, daemon=True).start()
    return asyncio.wrap_future(outcome)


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
    frames = traceback.extract_tb(error.__traceback__)
    place = next((frame for frame in reversed(frames) if frame.filename[0] != "<"), None)
    where = f" ({Path(place.filename).name}, line {place.lineno})" if place else ""
    message = redact(str(error), secrets_in_environment())
    return f"{type(error).__name__}: {one_line(message, 600)}{where}"


def _source_files(module: str, folder: Path) -> dict[str, Source]:
    root = folder if _file_of(module, folder) else _installed_root(module)
    if root is None or _file_of(module, root) is None:
        raise InputError(
            f"{folder / module.replace('.', '/')}.py: there is no such file. Put the module "
            "beside the suite file, or install it."
        )
    files: dict[str, Source] = {}
    package = module.partition(".")[0]
    waiting = [module]
    while waiting:
        name = waiting.pop()
        # From site-packages only the module's own package counts, not every library it uses.
        belongs = root == folder or name.partition(".")[0] == package
        if name and belongs and name not in files and (path := _file_of(name, root)):
            files[name] = Source(path, read_text(path))
            waiting += [name.rpartition(".")[0], *_imports(name, *files[name])]
    return files


def _file_of(module: str, root: Path) -> Path | None:
    base = root.joinpath(*module.split("."))
    return next((p for p in (base / "__init__.py", base.with_suffix(".py")) if p.is_file()), None)


def _installed_root(module: str) -> Path | None:
    found = PathFinder.find_spec(module.partition(".")[0])
    if found is None or found.origin is None:
        return None
    return Path(found.origin).parents[1 if found.submodule_search_locations else 0]


def _imports(module: str, path: Path, text: str) -> Iterator[str]:
    try:
        tree = ast.parse(text)
    except SyntaxError as error:
        raise InputError(f"{path}, line {error.lineno}: {error.msg}. Mend that line.") from None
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

"""The user's own function, plain or async, as a model."""

import asyncio
import hashlib
import importlib
import importlib.util
import inspect
import os
import re
import sys
import threading
import time
from base64 import b64encode
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, as_completed, wait
from functools import cache, reduce
from importlib.machinery import PathFinder
from operator import attrgetter
from pathlib import Path
from types import CodeType
from typing import Any, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from medqa_pipeline.config.values import AbsolutePath, config_folder, secrets_in_environment, unhashed
from medqa_pipeline.core.errors import ModelError
from medqa_pipeline.core.prompts import ModelInput, Prompt
from medqa_pipeline.core.replies import Reply, split_reasoning
from medqa_pipeline.providers.base import ImageBytes, ImageValue, LocalProvider, LocalResult, Request, RequestError
from medqa_pipeline.providers.openai import chat_messages
from medqa_pipeline.providers.settings import BudgetedSettings
from medqa_pipeline.storage.digests import digest_of
from medqa_pipeline.storage.history import History

Function = Callable[..., Any]
_given: dict[str, Function] = {}
_loading = threading.Lock()
_imported: dict[str, bytes | None] = {}


def with_functions(models: Mapping[str, Any]) -> dict[str, Any]:
    """Return the models' sections as JSON. A function among them is kept in this process, under a generated name."""
    sections = dict(models)
    for name, section in models.items():
        own = {"model": section} if callable(section) else section
        if isinstance(own, Mapping) and callable(function := own.get("model")):
            # Lambdas and closures share their own names, so the section's is part of it.
            stands_for = f"<{name}>:{getattr(function, '__name__', type(function).__name__)}"
            _given[stands_for] = function
            sections[name] = {"provider": "python", "revision": _code_digest(function), **own, "model": stands_for}
    return sections


def _code_digest(function: Function) -> str | None:
    """Hash a function's bytecode, since a notebook redefines it under one name. What it calls is not covered."""

    def stated(value: Any) -> Any:
        if isinstance(value, CodeType):
            return [value.co_code.hex(), value.co_names, [stated(constant) for constant in value.co_consts]]
        return sorted(map(repr, value)) if isinstance(value, frozenset) else repr(value)

    code = getattr(inspect.unwrap(function), "__code__", None)
    return code and f"code-{digest_of(stated(code))[:12]}"


class PythonSettings(BudgetedSettings):
    revision: str | None = Field(None, description="Change it when something outside its file changes, to ask again.")
    folder: AbsolutePath = unhashed(
        ".", description="Where the file or module is sought. Default: the configuration's."
    )
    concurrency: int | None = unhashed(None, gt=0, description="Calls at once. Default: 1, or 16 if it is async.")

    @model_validator(mode="before")
    @classmethod
    def _keep_the_folder(cls, written: Any, info: ValidationInfo) -> Any:
        return {"folder": str(config_folder(info))} | written if isinstance(written, dict) else written

    @field_validator("model")
    @classmethod
    def _names_a_function(cls, model: str) -> str:
        if not re.fullmatch(r"(.+\.py|[\w.]+):[\w.]+|<.+>:.+", model):
            raise ValueError('write a file or a module, and its function: "agent.py:answer" or "package.module:answer"')
        return model


class PythonProvider(LocalProvider[PythonSettings]):
    Settings = PythonSettings
    _source: bytes | None = None

    @classmethod
    def current_revision(cls, settings: PythonSettings, corpus: str | None = None) -> str | None:
        return settings.revision

    def adapted(self, history: History) -> Self:
        """Return a copy with its file's hash in the revision. The source that was hashed is the one that runs."""
        source, revision = read_source(self.settings), self.settings.revision
        adopted = history.adopted_functions.get((self.identity.archive_folder, revision))
        if source is not None and source_hash(source) != adopted:
            revision = f"{revision or ''} file-{source_hash(source)}".lstrip()
        adapted = type(self)(self.settings, revision, self.index)
        adapted._source = source
        return adapted

    @property
    def model_name(self) -> str:
        """The name without the folders of an absolute path, so that a study can move and be shared."""
        model = self.settings.model
        return Path(model).name if model.startswith(("/", "~")) else model

    def payload(self, prompt: Prompt, image: ImageValue) -> dict[str, Any]:
        return {"messages": chat_messages(self.settings.system, prompt, image)}

    def answer(self, requests: Iterable[Request], image: ImageBytes) -> Iterator[LocalResult]:
        function = _load(self.settings.model, self.settings.folder, self._source)
        at_once = self.settings.concurrency or (16 if inspect.iscoroutinefunction(function) else 1)
        running = set[Future[LocalResult]]()
        with ThreadPoolExecutor(at_once) as pool:
            for request in requests:
                running.add(pool.submit(self._call, function, request, image))
                if len(running) == at_once:
                    done, running = wait(running, return_when=FIRST_COMPLETED)
                    yield from (call.result() for call in done)
            yield from (call.result() for call in as_completed(running))

    def _call(self, function: Function, request: Request, image: ImageBytes) -> LocalResult:
        started = time.monotonic()
        try:
            given = self._input(request.prompt, image)
            said = function(given, given.images) if _takes_images(function) else function(given)
            if inspect.isawaitable(said):
                said = asyncio.run_coroutine_threadsafe(_awaited(said), _loop()).result()
            if not isinstance(said, str):
                raise RequestError(
                    "item", f"the function returned {type(said).__name__}, and not the reply as a str", billed=True
                )
        except RequestError as error:
            return LocalResult(request, error)
        except (Exception, SystemExit) as error:
            return LocalResult(request, RequestError("item", f"the function raised {_described(error)}", billed=True))
        text, reasoning = split_reasoning(said.encode(errors="replace").decode())
        return LocalResult(request, Reply(text, reasoning=reasoning), time.monotonic() - started)

    def _input(self, prompt: Prompt, image: ImageBytes) -> ModelInput:
        files = {ref: image(ref) for ref in prompt.images}
        given = ModelInput("\n\n".join(filter(None, (prompt.system_message(self.settings.system), prompt.text))))
        given.images = [files[ref] for ref in prompt.images]
        given.messages = self.payload(prompt, lambda ref, prefix: prefix + b64encode(files[ref]).decode())["messages"]
        return given


def _takes_images(function: Function) -> bool:
    second = list(inspect.signature(function).parameters.values())[1:2]
    return any(
        one.kind is one.POSITIONAL_OR_KEYWORD and (one.default is one.empty or one.name == "images") for one in second
    )


def _described(error: BaseException) -> str:
    said = reduce(lambda text, secret: text.replace(secret, "[secret]"), secrets_in_environment(), str(error))
    return f"{type(error).__name__}: {' '.join(said.split())[:400]}".encode(errors="replace").decode()


def source_hash(source: bytes) -> str:
    return hashlib.sha256(source).hexdigest()[:12]


def read_source(settings: PythonSettings) -> bytes | None:
    """Return the function's file, without a byte order mark and with Unix line ends. Nothing is imported."""
    name, folder = settings.model, settings.folder
    place = name.rpartition(":")[0]
    if name.startswith("<"):
        return None
    path = Path(folder, Path(place).expanduser()) if place.endswith(".py") else _file_of_module(place, folder)
    try:
        return re.sub(rb"\r\n?", b"\n", path.read_bytes().removeprefix(b"\xef\xbb\xbf")) if path else None
    except OSError as error:
        raise ModelError(f"{name} cannot be loaded: {_described(error)}\n  Correct it, or `model`.") from None


def _file_of_module(module: str, folder: str) -> Path | None:
    """Return a module's source file, or None if it has none on the import path."""
    folders, spec = [*sys.path, folder], None
    for part in module.split("."):
        if (spec := PathFinder.find_spec(part, folders)) is None:
            return None
        folders = [str(Path(one, part)) for one in folders]
    return Path(spec.origin) if spec and spec.origin and spec.origin.endswith(".py") else None


def _load(name: str, folder: str, source: bytes | None) -> Function:
    if name.startswith("<"):
        if name not in _given:
            raise ModelError(f"{name} was passed from Python, in another process\n  Put it in a file, and name that.")
        return _given[name]
    place, _, attribute = name.rpartition(":")
    path = Path(folder, Path(place).expanduser()) if place.endswith(".py") else None
    try:
        with _loading:
            if (home := os.fspath(path.parent if path else folder)) not in sys.path:
                sys.path.append(home)
            module = _module_in(path, source or path.read_bytes()) if path else importlib.import_module(place)
            if source and not path and _imported.setdefault(place, source) != source:
                # It was edited while this process ran. A reload could use bytecode from the same second.
                exec(compile(source, module.__file__ or place, "exec"), vars(module))
                _imported[place] = source
        function: Function = attrgetter(attribute)(module)
    except (Exception, SystemExit) as error:
        raise ModelError(f"{name} cannot be loaded: {_described(error)}\n  Correct it, or `model`.") from None
    if not callable(function):
        raise ModelError(f"{name} is not a function\n  Correct `model`.")
    return function


@cache
def _module_in(path: Path, source: bytes) -> Any:
    """Run a file as a module, once for as long as it is unchanged, since it may load weights."""
    spec = importlib.util.spec_from_file_location(f"_medqa_{path.stem}_{abs(hash((path, source)))}", path)
    assert spec
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    exec(compile(source, path, "exec"), vars(module))
    return module


async def _awaited(said: Awaitable[Any]) -> Any:
    try:
        return await said
    except SystemExit as error:
        raise RuntimeError("it called exit") from error  # It would end the loop.


@cache
def _started_loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


def _loop() -> asyncio.AbstractEventLoop:
    """Return the process's one event loop for functions, whose clients stay bound to the loop that first ran them."""
    with _loading:
        return _started_loop()

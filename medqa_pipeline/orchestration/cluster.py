"""Running steps on Celery workers. dagster-celery waits for a dead worker forever, so workers here keep a heartbeat."""

import os
import socket
import threading
import time
import warnings
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from functools import partial
from typing import Any

import dagster as dg
import orjson
from dagster._core.definitions.reconstruct import ReconstructableJob
from dagster._core.execution.retries import RetryMode

from medqa_pipeline.config.settings import Config
from medqa_pipeline.core import progress
from medqa_pipeline.core.errors import ConfigError, MedqaError
from medqa_pipeline.orchestration.instance import RUN_TAG, hold, home, secret
from medqa_pipeline.orchestration.resources import OPEN_RUNS
from medqa_pipeline.storage.events import StepEnded
from medqa_pipeline.storage.history import History
from medqa_pipeline.storage.paths import DataFolder

try:
    import redis
    from celery import signals
    from dagster_celery.core_execution_loop import core_celery_execution_loop
    from dagster_celery.executor import CeleryExecutor, _submit_task
    from dagster_celery.make_app import make_app
    from dagster_celery.tasks import create_task
except ImportError:
    raise ConfigError(
        'executor = "celery" needs the extra `cluster`\n  In the checkout, run: pip install ".[cluster]"'
    ) from None

DEFAULT_QUEUE = "dagster"
_RESUBMISSIONS = 2
_CELERY = {
    # A worker holds only the step that it is running, so that idle workers get the rest.
    "task_acks_late": True,
    "worker_prefetch_multiplier": 1,
    # Redis would hand a step that takes more than an hour to a second worker.
    "broker_transport_options": {"visibility_timeout": 90 * 86400},
}


def broker(config: Config) -> tuple[str, Any]:
    """Return Redis's URL and a client that has reached it."""
    variable = config.cluster.broker_env
    url = secret(variable, "Redis's URL")
    try:
        client = redis.Redis.from_url(url, socket_timeout=10)
        client.ping()
    except (redis.RedisError, ValueError) as error:
        raise MedqaError(
            f"Redis does not answer ({type(error).__name__})\n  Start it, or correct {variable}."
        ) from None
    return url, client


class _Watched:
    """A step's pending result. If no worker has had the step in hand for the timeout, it is submitted again."""

    def __init__(self, submit: Callable[[], Any], lost: Callable[[str], None], client: Any, queue: str, timeout: float):
        self._submit, self._lost, self._client, self._queue, self._timeout = submit, lost, client, queue, timeout
        self._submissions = 0
        self._error: str | None = None
        self._start()

    def _start(self) -> None:
        self._result, self._seen, self._started = self._submit(), time.monotonic(), False
        self._submissions += 1

    def ready(self) -> bool:
        if self._error or self._result.ready():
            return True
        beats = [orjson.loads(b) for name in self._client.scan_iter("medqa:worker:*") if (b := self._client.get(name))]
        tasks = [beat["task"] for beat in beats if self._queue in beat["queues"]]
        self._started |= self._result.id in tasks
        if self._result.id in tasks or (any(tasks) and not self._started):
            self._seen = time.monotonic()
        elif time.monotonic() - self._seen > self._timeout:
            self._result.revoke()
            if tasks and self._submissions <= _RESUBMISSIONS:
                progress.notice("A worker fell silent; its step goes to another.")
                self._start()
            else:
                self._error = (
                    f"no worker of the queue {self._queue} has run this step for {self._timeout:g} s\n"
                    f"  Start one with `medqa worker --queue {self._queue}`, then run again: stored replies are kept."
                )
                self._lost(self._error)
        return self._error is not None

    def get(self) -> Any:
        if self._error:
            raise MedqaError(self._error)
        return self._result.get()

    def revoke(self) -> None:
        self._client.set(f"medqa:stop:{self._result.id}", 1, ex=3600)
        self._result.revoke()
        self._submissions = _RESUBMISSIONS + 1


class _WatchingExecutor(CeleryExecutor):  # type: ignore[misc]
    def __init__(self, config: Config) -> None:
        url, self._client = broker(config)
        self._config = config
        super().__init__(RetryMode.DISABLED, broker=url, backend=url, config_source=_CELERY)

    def execute(self, plan_context: Any, execution_plan: Any) -> Any:
        run_id = plan_context.dagster_run.tags.get(RUN_TAG, plan_context.run_id)
        if run_id == plan_context.run_id:
            hold(DataFolder.at(self._config.data_dir), run_id)

        def submit(app: Any, context: Any, step: Any, queue: str, *rest: Any) -> _Watched:
            send = partial(_submit_task, app, context, step, queue, *rest)
            lost = partial(self._lost, run_id, step.key)
            return _Watched(send, lost, self._client, queue, self._config.cluster.worker_timeout)

        # dagster-celery registers its one task anew for every step.
        warnings.filterwarnings("ignore", "Task name 'execute_plan' is already registered")
        yield from core_celery_execution_loop(plan_context, execution_plan, step_execution_fn=submit)

    def _lost(self, run_id: str, step: str, error: str) -> None:
        with closing(History(DataFolder.at(self._config.data_dir).decisions)) as history:
            history.add(StepEnded(run_id=run_id, asset=step, error=error))


def cluster_executor(config: Config) -> dg.ExecutorDefinition:
    # The broker's URL may hold a password, so it is read from the environment and never becomes run configuration.
    return dg.executor(name="celery", requirements=dg.multiple_process_executor_requirements())(
        lambda _: _WatchingExecutor(config)
    )


def work(config: Config, queues: Sequence[str]) -> None:
    """Run steps from these queues, one at a time, until stopped."""
    url, client = broker(config)
    os.environ["DAGSTER_HOME"] = str(home(config))
    app = make_app({"broker": url, "backend": url, "config_source": _CELERY})
    create_task(app)
    name = f"{socket.gethostname()}.{os.getpid()}"
    beat: dict[str, Any] = {"queues": list(queues), "task": None}
    lifetime = config.cluster.worker_timeout / 2

    def keep_beating() -> None:
        while True:
            with suppress(redis.RedisError):
                client.set(f"medqa:worker:{name}", orjson.dumps(beat), px=round(lifetime * 1000))
                if client.exists(f"medqa:stop:{beat['task']}"):
                    for run in list(OPEN_RUNS):
                        run.interrupted.set()
            time.sleep(min(1, lifetime / 4))

    def before_step(task_id: str, **_: Any) -> None:
        beat["task"] = task_id
        # Else runs from the UI would go on with medqa.toml as it was at this worker's first step.
        ReconstructableJob.get_repository_definition.cache_clear()
        ReconstructableJob.get_definition.cache_clear()

    signals.task_prerun.connect(before_step, weak=False)
    signals.task_postrun.connect(lambda **_: beat.update(task=None), weak=False)
    threading.Thread(target=keep_beating, daemon=True).start()
    quiet = ["--without-mingle", "--without-gossip", "--loglevel", "WARNING"]
    app.worker_main(
        ["--quiet", "worker", "--pool", "solo", "-c", "1", "-Q", ",".join(queues), "-n", f"medqa@{name}", *quiet]
    )

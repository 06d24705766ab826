"""Telling a Slack-compatible webhook what a night or a gate saw. It gets our own words and counts, and never a server's text."""

import html
import http.client
import os
import urllib.request
from collections.abc import Collection
from typing import NamedTuple

import orjson

from medqa_pipeline.config.settings import Config
from medqa_pipeline.core import progress
from medqa_pipeline.core.asset_keys import BenchmarkKeys
from medqa_pipeline.core.sharing import shared_error, shared_evidence
from medqa_pipeline.pipeline.nights import Pair, alarms
from medqa_pipeline.storage.database import open_published, rows
from medqa_pipeline.storage.events import NightJudged, RunClosed
from medqa_pipeline.storage.history import History, RunHistory
from medqa_pipeline.storage.paths import DataFolder

_LONGEST_MESSAGE = 3500


class Unpassed(NamedTuple):
    """The gates that did not pass: a line for each benchmark, of fixed words, counts and configured names."""

    failed: list[str]
    inconclusive: list[str]


def close_run(config: Config, history: History, run_id: str, pairs: Collection[Pair] = ()) -> Unpassed:
    """Call the webhook if the run has news for it, and record that nothing is left to do for the run.

    Returns the gates that did not pass, of the models that the run asked and of these `pairs`.
    """
    history.refresh()
    run, drifted, unclear = history.run(run_id), list[NightJudged](), list[NightJudged]()
    label = run.started.label if run.started else None
    for name in config.benchmarks:
        stored, models = history.benchmark(name), config.models_of(name)
        # Any run may give the verdict on a night whose replies waited in a batch.
        drifted += [night for night in alarms(stored, models) if label or night.run_id == run_id]
        own = (night for model in models for night in stored.model(model).nights.verdicts if night.run_id == run_id)
        unclear += [night for night in own if night.verdict == "inconclusive"]
    told = {BenchmarkKeys(night.benchmark).drift for night in drifted}
    failed = (
        [step for step in run.steps.values() if step.error and step.asset not in told]
        if label or drifted or unclear
        else []
    )
    if drifted or failed:
        lines = [_verdict(night, "drifted") for night in drifted]
        lines += [f"{step.asset}: {shared_error(str(step.error))}" for step in failed]
        lines += [_verdict(night, "was inconclusive") for night in unclear]
        notify(config.nightly.webhook_env, label or [*drifted, *unclear][0].label, lines)
    gates = _unpassed(config, run, pairs)
    if gates.failed or gates.inconclusive:
        _post(config.nightly.webhook_env, "medqa, gates:", [*gates.failed, *gates.inconclusive])
    history.add(RunClosed(run_id=run_id))
    return gates


def _unpassed(config: Config, run: RunHistory, pairs: Collection[Pair]) -> Unpassed:
    """Return the gates that this run did not pass.

    If it did not publish, the table is an earlier run's and is not read.
    """
    found = Unpassed([], [])
    if not (config.gates and run.published):
        return found
    asked = [(b, m) for b in config.benchmarks for m in config.models if BenchmarkKeys(b).replies(m) in run.steps]
    with open_published(DataFolder.at(config.data_dir).database) as connection:
        for row in rows(connection, "FROM gates WHERE NOT passed ORDER BY gate, benchmark"):
            if (row["benchmark"], row["model"]) in (*pairs, *asked):
                about = f"for {row['model']} on {row['benchmark']}: {row['evidence']}"
                if row["verdict"] == "failed":
                    found.failed.append(f"gate {row['gate']} failed {about}")
                else:
                    found.inconclusive.append(f"gate {row['gate']} is inconclusive {about}")
    return found


def _verdict(night: NightJudged, words: str) -> str:
    asset = BenchmarkKeys(night.benchmark).drift
    return f"{asset}: {night.model} {words} on {night.label}: {shared_evidence(night.evidence)}"


def notify(variable: str | None, label: str, lines: list[str]) -> None:
    _post(variable, f"medqa, night {label}:", lines)


def _post(variable: str | None, heading: str, lines: list[str]) -> None:
    """Post the lines, in as many messages as they need."""
    if variable is None:
        return
    url = os.environ.get(variable, "").strip()
    if not url.startswith(("https://", "http://")):
        progress.notice(f"The webhook was not called: {variable} does not hold a URL.")
        return
    messages = [heading]
    for line in (html.escape(f"\n• {line}", quote=False) for line in lines):
        if len(messages[-1] + line) > _LONGEST_MESSAGE:
            messages.append(heading)
        messages[-1] += line
    try:
        for text in messages:
            request = urllib.request.Request(url, orjson.dumps({"text": text}), {"Content-Type": "application/json"})
            urllib.request.urlopen(request, timeout=15).close()
    except (OSError, ValueError, http.client.HTTPException) as error:
        # The URL is a secret, and the error's own text may hold it.
        progress.notice(f"The webhook in {variable} failed ({getattr(error, 'code', type(error).__name__)}).")

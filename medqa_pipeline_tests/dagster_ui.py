"""`medqa ui`, driven through the GraphQL calls that its pages make."""

import contextlib
import json
import sys
import urllib.request

import yaml

from medqa_pipeline_tests.servers import free_port
from medqa_pipeline_tests.services import eventually, running

_LAUNCHED = "{ ... on LaunchRunSuccess { run { id } } ... on PythonError { message causes { message } } __typename }"
_EVENTS = "... on MessageEvent { message } ... on ExecutionStepFailureEvent { error { message } }"


@contextlib.contextmanager
def ui_of(study):
    port = free_port()
    command = [sys.executable, "-m", "medqa_pipeline", "ui", "--port", port]
    with running(command, study.folder / "ui.log", port, cwd=study.folder):
        yield Ui(port)


def keys(names):
    return [{"path": name.split("/")} for name in names]


class Ui:
    def __init__(self, port):
        self.port = port
        query = "{ repositoriesOrError { ... on RepositoryConnection { nodes { name location { name } } } } }"
        [repository] = eventually(lambda: self.ask(query)["nodes"])
        self._place = {"repositoryLocationName": repository["location"]["name"], "repositoryName": repository["name"]}

    def ask(self, query, **variables):
        """The answer to a query of one field."""
        body = json.dumps({"query": query, "variables": variables}).encode()
        request = urllib.request.Request(
            f"http://127.0.0.1:{self.port}/graphql", body, {"Content-Type": "application/json"}
        )
        try:
            with urllib.request.urlopen(request) as response:
                [answer] = json.load(response)["data"].values()
        except urllib.error.HTTPError as refusal:
            return json.load(refusal)
        return answer

    def launchpad(self, job):
        """What the job's launchpad is filled in with."""
        query = "query($job: PipelineSelector!) { pipelineOrError(params: $job) { ... on Pipeline { presets { runConfigYaml } } } }"
        presets = self.ask(query, job=self._place | {"pipelineName": job})["presets"]
        return (yaml.safe_load(presets[0]["runConfigYaml"]) if presets else None) or {}

    def launch(self, job="__ASSET_JOB", assets=None, checks=None, **scope):
        """Returns the run's id, or why it was refused."""
        settings = self.launchpad(job)
        if scope:
            settings.setdefault("resources", {}).setdefault("scope", {}).setdefault("config", {}).update(scope)
        selector = self._place | {"jobName": job} | ({} if assets is None else {"assetSelection": keys(assets)})
        if checks:
            selector["assetCheckSelection"] = [{"assetKey": keys([asset])[0], "name": name} for asset, name in checks]
        query = f"mutation($run: ExecutionParams!) {{ launchRun(executionParams: $run) {_LAUNCHED} }}"
        answer = self.ask(query, run={"selector": selector, "runConfigData": settings})
        return answer["run"]["id"] if "run" in answer else str(answer)

    def reexecute(self, run_id, strategy):
        query = f"mutation($run: ReexecutionParams!) {{ launchRunReexecution(reexecutionParams: $run) {_LAUNCHED} }}"
        answer = self.ask(query, run={"parentRunId": run_id, "strategy": strategy})
        assert "run" in answer, answer
        return answer["run"]["id"]

    def terminate(self, run_id):
        self.ask(f'mutation {{ terminateRun(runId: "{run_id}") {{ __typename }} }}')

    def _of_run(self, run_id, fields):
        assert " " not in run_id, run_id
        return self.ask(f'{{ runOrError(runId: "{run_id}") {{ ... on Run {{ {fields} }} }} }}')

    def ended(self, run_id):
        """Its final status."""
        eventually(lambda: self._of_run(run_id, "status")["status"] in ("SUCCESS", "FAILURE", "CANCELED"), 400)
        return self._of_run(run_id, "status")["status"]

    def log(self, run_id):
        """With the logs of the runs that it launched."""
        tagged = f'filter: {{tags: [{{key: "medqa/run", value: "{run_id}"}}]}}'
        launched = self.ask(f"{{ runsOrError({tagged}) {{ ... on Runs {{ results {{ id }} }} }} }}")["results"]
        fields = f"eventConnection {{ events {{ {_EVENTS} }} }}"
        logs = [self._of_run(one, fields)["eventConnection"] for one in (run_id, *(run["id"] for run in launched))]
        return "\n".join((event.get("error") or event)["message"] for log in logs for event in log["events"])

    def red_steps(self, run_id):
        steps = self._of_run(run_id, "stepStats { stepKey status }")["stepStats"]
        return [step["stepKey"] for step in steps if step["status"] == "FAILURE"]

    def idle(self):
        return not self.ask(
            "{ runsOrError(filter: {statuses: [QUEUED, STARTING, STARTED]}) { ... on Runs { count } } }"
        )["count"]

    def asset(self, name, fields):
        query = (
            f"query($key: AssetKeyInput!) {{ assetNodeOrError(assetKey: $key) {{ ... on AssetNode {{ {fields} }} }} }}"
        )
        return self.ask(query, key=keys([name])[0])

    def status(self, name):
        """As the graph colours it: `failed` if its last run failed without making it, or else `made` or `never`."""
        fields = "latestRun { id status } latestMaterialization { runId }"
        query = f"query($keys: [AssetKeyInput!]!) {{ assetsLatestInfo(assetKeys: $keys) {{ {fields} }} }}"
        [info] = self.ask(query, keys=keys([name]))
        run, made = info["latestRun"], info["latestMaterialization"]
        if run and (not made or made["runId"] != run["id"]):
            return "failed" if run["status"] == "FAILURE" else "lost"
        return "made" if made else "never"

    def tags(self, run_id):
        return {tag["key"]: tag["value"] for tag in self._of_run(run_id, "tags { key value }")["tags"]}

    def stale(self):
        nodes = self.ask("{ assetNodes { assetKey { path } staleStatus } }")
        return ["/".join(node["assetKey"]["path"]) for node in nodes if node["staleStatus"] == "STALE"]

    def shown(self, name):
        """The tables and links of the asset's last materialization, in their order."""
        entries = "label ... on MarkdownMetadataEntry { mdStr } ... on UrlMetadataEntry { url } ... on TextMetadataEntry { text }"
        [last] = self.asset(name, f"assetMaterializations(limit: 1) {{ metadataEntries {{ {entries} }} }}")[
            "assetMaterializations"
        ]
        return {
            entry["label"]: entry.get("mdStr") or entry.get("url") or entry.get("text")
            for entry in last["metadataEntries"]
        }

    def _checks(self, name):
        fields = "checks { name description canExecuteIndividually executionForLatestMaterialization { status runId evaluation { description } } }"
        [found] = self.asset(name, f"assetChecksOrError {{ ... on AssetChecks {{ {fields} }} }}").values()
        assert all(check["description"] for check in found["checks"])
        return found["checks"]

    def checks(self, name):
        """By name: whether each last passed, and in which run."""
        return {check["name"]: check["executionForLatestMaterialization"] for check in self._checks(name)}

    def offered_checks(self, name):
        return [check["name"] for check in self._checks(name) if check["canExecuteIndividually"] == "CAN_EXECUTE"]

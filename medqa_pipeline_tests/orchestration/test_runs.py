"""Whole runs through Dagster."""

import shutil
import subprocess
import sys
from itertools import groupby

import dagster as dg
import duckdb
from dagster._core.definitions.data_version import CachingStaleStatusResolver
from dagster._core.loader import LoadingContextForTest

import medqa_pipeline
from medqa_pipeline.config.reading import load_config
from medqa_pipeline.core.replies import Reply
from medqa_pipeline.orchestration.graph import assets_of
from medqa_pipeline.orchestration.instance import has_ended, open_instance
from medqa_pipeline.orchestration.jobs import build_definitions
from medqa_pipeline.providers.base import LocalResult
from medqa_pipeline.providers.local import TransformersProvider
from medqa_pipeline.storage.paths import DataFolder
from medqa_pipeline_tests.servers import free_port
from medqa_pipeline_tests.study import LONGEST, questions, served

TWO = {name: {"format": "table", "source": f"{name}.csv"} for name in ("one", "two")}


def write_two(study):
    for name in TWO:
        study.write_questions(questions(8, question=lambda n, name=name: f"Case {n} of {name}?"), f"{name}.csv")


def materialize(study, *assets):
    """As the button Materialize does. Returns the run."""
    config = load_config(study.config)
    with open_instance(config) as instance:
        job, keys = (
            build_definitions(config).resolve_job_def("materialize"),
            [dg.AssetKey(one.split("/")) for one in assets],
        )
        return job.execute_in_process(instance=instance, asset_selection=keys, raise_on_error=False)


def test_the_graph_has_its_documented_shape(study):
    study.configure({"a": LONGEST, "org/b": LONGEST | {"benchmarks": []}})
    graph = build_definitions(load_config(study.config)).resolve_asset_graph()
    nodes = {key.to_user_string(): graph.get(key) for key in graph.get_all_asset_keys()}
    assert {name: sorted(key.path[-1] for key in node.parent_keys) for name, node in nodes.items()} == {
        "exam/source": [],
        "exam/snapshot": ["source"],
        "exam/items": ["snapshot"],
        "exam/images": ["items"],
        "exam/replies/a": ["images", "items"],
        "exam/scores": ["a", "images", "items"],
        "exam/drift": ["scores"],
        "metrics": ["drift", "scores"],
        "report": ["metrics"],
    }
    del nodes["exam/source"]
    assert all(node.description and node.code_version for node in nodes.values())
    assert all("dagster/column_schema" in node.metadata for name, node in nodes.items() if name != "report")
    assert sorted(check.name for check in graph.asset_check_keys) == [
        *("answered", "hashes", "images_usable", "item_expectations", "no_drift", "nothing_failed", "row_expectations")
    ]


def test_a_dead_endpoint_turns_its_own_asset_red_and_the_rest_is_published(study, server):
    study.write_questions(questions(40))
    study.configure({"up": served(server), "down": served(server, base_url=f"http://127.0.0.1:{free_port()}/v1")})
    said = study.medqa("run")
    assert said.status == 1
    assert "exam/replies/down: every request fails: cannot connect" in said.text
    assert study.sql("SELECT model, coverage FROM metrics WHERE metric = 'accuracy' AND language = 'all'") == [
        ("up", 1),
        ("down", 0),
    ]
    assert study.sql("SELECT status, requests FROM runs") == [("failed", 40)]
    with open_instance(load_config(study.config)) as instance:
        [published, run] = instance.get_runs()
        made = {
            key.to_user_string() for key in instance.all_asset_keys() if instance.get_latest_materialization_event(key)
        }
        down = dg.AssetCheckKey(dg.AssetKey(["exam", "replies", "down"]), "answered")
        check = instance.get_latest_asset_check_evaluation_record(down)
        version = instance.get_latest_materialization_event(dg.AssetKey(["metrics"])).asset_materialization.tags
    assert published.tags["after"] == run.run_id
    assert published.is_success
    assert run.status == dg.DagsterRunStatus.FAILURE
    assert check.status.value == "FAILED"
    assert {"exam/replies/up", "metrics", "report"} <= made
    assert "exam/replies/down" not in made
    assert study.sql("SELECT DISTINCT data_version FROM lineage WHERE asset = 'metrics'") == [
        (version["dagster/data_version"],)
    ]


def stale(study):
    config = load_config(study.config)
    graph = build_definitions(config).resolve_asset_graph()
    with open_instance(config) as instance:
        resolver = CachingStaleStatusResolver(instance, graph, LoadingContextForTest(instance))
        return [key.path[-1] for key in graph.get_all_asset_keys() if resolver.get_status(key).value != "FRESH"]


def test_a_changed_input_or_setting_shows_as_stale(study):
    study.write_questions(questions(4))
    study.configure()
    assert study.medqa("run").status == 0
    assert stale(study) == []
    study.configure({"longest": LONGEST | {"model": "random"}})
    assert stale(study) == ["longest"]
    study.configure()
    study.write_questions(questions(5))
    materialize(study, "exam/snapshot")
    assert stale(study) == ["items"]


def test_a_narrower_run_removes_no_result(study, server):
    write_two(study)
    study.configure({"m": served(server)}, TWO)
    assert study.medqa("run", "--model", "m", "--model", "baseline:blind-2").status == 0
    before = study.sql("FROM scores ORDER BY ALL")
    assert len(server.take()) == 16
    assert len(before) == 32
    shutil.rmtree(study.data / "derived")
    assert medqa_pipeline.run(study.config, benchmarks=["one"], models=["m"], limit=5).ok
    assert server.asked == []
    assert study.sql("FROM scores ORDER BY ALL") == before
    assert study.medqa("forget", "baseline:blind-2").status == 0
    assert study.sql("SELECT DISTINCT model FROM scores") == [("m",)]


def test_a_blocked_benchmark_keeps_its_last_good_rows_and_is_not_asked_even_from_downstream(study, server):
    write_two(study)
    study.configure({"m": served(server)}, TWO)
    study.steps(limit=4)
    server.take()
    study.write_questions(questions(8, answer=lambda n: "E"), "one.csv")
    said = study.medqa("run")
    assert said.status == 1
    assert "BLOCKED" in said.text
    assert "q0 (one.csv, line 2)" in said.text
    assert ["of two" in asked.text for asked in server.take()] == [True] * 4
    assert study.sql("SELECT benchmark, status FROM benchmarks") == [("one", "blocked"), ("two", "ok")]
    assert study.outcomes("benchmark = 'one'")["not_asked"] == 4
    [failure] = materialize(study, "one/replies/m").get_step_failure_events()
    assert "blocked: expected that each key names one of the options" in failure.event_specific_data.error.message
    assert server.asked == []


def test_a_run_whose_only_benchmark_is_blocked_still_publishes_why(study):
    study.configure()
    assert study.medqa("run").status == 1
    assert study.sql("SELECT name FROM checks WHERE NOT passed") == [("source_readable",)]


def test_publishing_succeeds_while_a_notebook_has_written_to_the_open_file(study):
    study.write_questions(questions(4))
    study.configure()
    study.steps()
    notebook = "import duckdb, sys; c = duckdb.connect(sys.argv[1]); c.execute('CREATE TABLE mine AS FROM items'); print(); input()"
    command = [sys.executable, "-u", "-c", notebook, study.data / "metrics.duckdb"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        assert "open for writing elsewhere" in study.medqa("results").text
        study.write_questions(questions(6))
        assert study.steps() == []
        process.kill()
    with duckdb.connect(study.data / "metrics.duckdb", read_only=True) as connection:
        assert connection.execute("SELECT count(*) FROM items").fetchone() == (6,)
        assert connection.execute(
            "SELECT tags['storage_version'] FROM duckdb_databases() WHERE NOT internal"
        ).fetchone() == ("v1.0.0+",)


def test_the_lineage_table_has_the_edges_of_the_graph(study, server):
    study.write_questions(questions(3))
    study.write_questions(questions(1, question=lambda n: "A worked example?"), "worked.csv")
    study.write("notes.txt", "Asthma narrows the airways.")
    study.write("verdicts.csv", "item,verdict\nq0,keep\n")
    models = {"m": served(server, shots=1, corpus="notes.txt"), "judge": served(server, benchmarks=[])}
    study.configure(models, exam={"examples": "worked.csv", "judge": "judge", "corrections": "verdicts.csv"})
    assert study.steps() == []
    assets = assets_of(load_config(study.config))
    keys, published = {asset.key for asset in assets}, study.sql("SELECT asset, upstream FROM lineage")
    edges = {(one.key, up) for one in assets if one.key not in ("report", "exam/examples") for up in one.upstream}
    assert {(asset, upstream) for asset, upstream in published if upstream in keys} == edges


def test_each_local_models_weights_are_loaded_once_in_a_run(study, monkeypatch):
    loaded = []

    def answer(self, requests, image):
        loaded.append(self.settings.model[-1])
        return (LocalResult(request, Reply("Hmm")) for request in requests)

    monkeypatch.setattr(TransformersProvider, "answer", answer)
    write_two(study)
    for name in "abc":
        study.write(f"{name}/config.json", "{}")
        study.write(f"{name}/model.safetensors", name)
    models = {name: {"provider": "transformers", "model": name} for name in "abc"}
    models["b"]["protocols"] = ["brief"]
    benchmarks = {name: own | {"judge": "a"} for name, own in TWO.items()}
    study.configure(models, benchmarks, protocols={"brief": {"system": "Be brief."}})
    assert study.medqa("run").status == 0
    # The provider keeps the weights that it used last.
    assert [name for name, _ in groupby(loaded)] == ["b", "c", "a"]


def test_a_run_plans_only_the_assets_that_it_has_work_for(study, server):
    def planned():
        assert study.medqa("run").status == 0
        with open_instance(load_config(study.config)) as instance:
            return {key.to_user_string() for key in instance.get_runs(limit=1)[0].asset_selection}

    write_two(study)
    study.configure({"m": served(server)}, TWO)
    planned()
    assert planned() == {"metrics", "report"}
    study.configure({"m": served(server), "new": served(server, model="new", benchmarks=["two"])}, TWO)
    assert planned() == {"two/replies/new", "two/scores", "two/drift", "metrics", "report"}


def test_images_that_the_command_finds_show_as_out_of_date(study, medweave):
    shutil.copytree(medweave / "snapshot", study.folder / "snapshot")
    study.configure(benchmarks={"medweave": {"source": "snapshot"}})
    assert study.medqa("run", "--limit", "1").status == 0
    assert "found_now: " in study.medqa("images", "medweave", "--search-root", medweave / "upstream").text
    config = load_config(study.config)
    with open_instance(config) as instance:
        sensor = build_definitions(config).resolve_sensor_def("observe_sources")
        [seen] = sensor(dg.build_sensor_context(instance)).asset_events
        instance.report_runless_asset_event(seen)
    assert stale(study) == ["images"]


def test_a_run_that_has_left_its_last_step_is_not_taken_for_dead(study):
    study.write_questions(questions(2))
    study.configure()
    run_id, config = materialize(study, "exam/snapshot").run_id, load_config(study.config)
    assert not has_ended(DataFolder.at(config.data_dir), run_id)

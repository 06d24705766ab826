"""Real models answer real questions through the whole pipeline."""

import json
import os
import shutil
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

import duckdb
import pytest

from medqa_pipeline.providers.local import weights
from medqa_pipeline_tests.providers.test_local_text import DEVICE, GPT2
from medqa_pipeline_tests.providers.test_local_vision import SMOLVLM
from medqa_pipeline_tests.servers import free_port

pytestmark = pytest.mark.models

IMAGE_QUESTIONS = 3


def run(folder, benchmark, model, limit):
    """Run `medqa run` to success, and give the modules that it imported."""
    config = folder / "medqa.toml"
    config.write_text(f'data_dir = "data"\n{benchmark}\n[models.small]\n{model}\n')
    command = [sys.executable, "-m", "medqa_pipeline", "run", "--config", config, "--limit", str(limit)]
    env = {name: value for name, value in os.environ.items() if name != "DAGSTER_HOME"}
    done = subprocess.run(command, capture_output=True, text=True, env=env | {"PYTHONPROFILEIMPORTTIME": "1"})
    lines = done.stderr.splitlines()
    assert done.returncode == 0, "\n".join([done.stdout, *(line for line in lines if "import time:" not in line)])
    return {line.rpartition("|")[2].strip() for line in lines if "import time:" in line}


def query(folder, sql):
    with duckdb.connect(folder / "data" / "metrics.duckdb", read_only=True) as database:
        return database.execute(sql).fetchall()


def ask_vqa_rad(folder, shared_data, model):
    benchmark = f'[benchmarks.vqa-rad]\nsource = "{shared_data / "vqa-rad"}"'
    run(folder, benchmark, f"{model}\nmax_tokens = 16", IMAGE_QUESTIONS)
    asked = query(folder, "SELECT item_id, condition, reply, outcome FROM scores WHERE outcome != 'not_asked'")
    assert len(asked) == IMAGE_QUESTIONS
    for _, condition, reply, outcome in asked:
        assert condition == "with_image"
        assert reply.strip()
        assert outcome in ("correct", "incorrect", "undecided", "no_answer")
    return {item_id: reply.strip() for item_id, _, reply, _ in asked}


@pytest.fixture(scope="module")
def replies_in_process(tmp_path_factory, shared_data):
    model = f'provider = "transformers"\nmodel = "{SMOLVLM}"\nimage_splitting = false\ndevice = "{DEVICE}"'
    model += '\ndtype = "float32"'
    return ask_vqa_rad(tmp_path_factory.mktemp("in-process"), shared_data, model)


def copy_without_splitting(target):
    """The server has no switch for tiles, so they are turned off in the model's folder."""
    commit = weights.hub_commit(SMOLVLM, None)
    cached = weights.fetch_metadata(SMOLVLM, None, commit)
    weights.fetch_weights(SMOLVLM, None, commit, cached)
    shutil.copytree(cached, target, ignore=shutil.ignore_patterns("*.safetensors"))
    (target / "model.safetensors").symlink_to(cached / "model.safetensors")
    config = target / "preprocessor_config.json"
    changed = json.loads(config.read_text()) | {"do_image_splitting": False}
    config.unlink()
    config.write_text(json.dumps(changed))


@contextmanager
def served(model, log):
    port = free_port()
    command = [Path(sys.executable).with_name("transformers"), "serve", model, "--host", "127.0.0.1"]
    command += ["--port", str(port), "--device", DEVICE, "--dtype", "float32"]
    env = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_UPDATE_CHECK": "1"}
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output, env=env) as server:
        try:
            deadline = time.monotonic() + 180
            while True:
                with suppress(OSError), direct.open(f"http://127.0.0.1:{port}/health", timeout=5):
                    break
                assert server.poll() is None, log.read_text()
                assert time.monotonic() < deadline, log.read_text()
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()


def test_smolvlm_answers_vqa_rad_in_process(replies_in_process):
    assert len(replies_in_process) == IMAGE_QUESTIONS


def test_smolvlm_gives_the_same_replies_behind_transformers_serve(tmp_path, shared_data, replies_in_process):
    folder = tmp_path / "smolvlm"
    copy_without_splitting(folder)
    with served(folder, tmp_path / "server.log") as address:
        model = f'provider = "openai"\nmodel = "{folder}"\nbase_url = "{address}"\nconcurrency = 1'
        assert ask_vqa_rad(tmp_path, shared_data, model) == replies_in_process


def test_likelihood_yields_acc_and_acc_norm_and_a_second_run_imports_no_torch(tmp_path, shared_data):
    benchmark = f'[benchmarks.head-qa]\nsource = "{shared_data / "head-qa"}"\nlanguages = ["en"]'
    model = f'provider = "transformers"\nmodel = "{GPT2}"\nmethod = "likelihood"\ndevice = "{DEVICE}"'
    assert "torch" in run(tmp_path, benchmark, model, 8)
    pooled = "SELECT metric, value, n FROM metrics WHERE language = 'all' AND slice = 'all'"
    metrics = {metric: (value, n) for metric, value, n in query(tmp_path, pooled)}
    assert metrics["acc"] == metrics["accuracy"]
    assert metrics["acc"][1] == metrics["acc_norm"][1] == 8
    assert not {"torch", "transformers"} & run(tmp_path, benchmark, model, 8)

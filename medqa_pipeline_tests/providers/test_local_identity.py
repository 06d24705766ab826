"""What names a local model's requests. Nothing here needs torch."""

import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import huggingface_hub
import pytest

from medqa_pipeline.core import progress
from medqa_pipeline.core.errors import ModelError
from medqa_pipeline.core.items import Question
from medqa_pipeline.core.prompts import ImageRef, Prompt
from medqa_pipeline.providers.local import TransformersProvider, weights
from medqa_pipeline.providers.local.settings import TransformersSettings
from medqa_pipeline_tests.study import picture, questions

COMMIT = "ab" * 20
IMAGE = ImageRef("0" * 64, "original", "image/png")


def settings(model="owner/model", **more):
    return TransformersSettings(provider="transformers", model=str(model), **more)


def request_hash(text="Which?", options=("one", "two"), images=(IMAGE,), commit=COMMIT, **more):
    prompt = Prompt.single(text, Question("Which?", options, "en"), images)
    return TransformersProvider(settings(**more), commit).request(prompt).sha256


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    folder = tmp_path / "model"
    folder.mkdir()
    for name in ("config.json", "model.safetensors", "tokenizer.json", "chat_template.jinja"):
        (folder / name).write_text("{}")
    return folder


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A mirror on loopback that answers with `status` and `code`, serves `files` and lists no tree; an empty cache."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.agent = self.headers["User-Agent"]
            sha = COMMIT if COMMIT in self.path else server.head
            siblings = [{"rfilename": name} for name in server.files if sha == COMMIT]
            body = json.dumps({"id": "owner/model", "sha": sha, "siblings": siblings}).encode()
            if name := self.path.partition(f"/resolve/{COMMIT}/")[2]:
                body = server.files[name]
            self.send_response(404 if "/tree/" in self.path or body is None else server.status)
            self.send_header("X-Error-Code", server.code)
            self.send_header("X-Repo-Commit", COMMIT)
            self.send_header("ETag", name.encode().hex())
            self.send_header("Content-Length", str(len(body or b"")))
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(body or b"")

        def do_HEAD(self):
            self.do_GET()

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.status, server.code, server.cache = 200, "", tmp_path / "hub"
        server.files, server.head = {}, COMMIT
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        api = huggingface_hub.HfApi(endpoint=f"http://127.0.0.1:{server.server_port}", token=False)
        monkeypatch.setattr(huggingface_hub, "model_info", api.model_info)
        monkeypatch.setattr(huggingface_hub, "hf_hub_download", api.hf_hub_download)
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(server.cache))
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    "change",
    [
        {"text": "Which one?"},
        {"images": ()},
        {"images": (ImageRef("0" * 64, "smaller", "image/png"),)},
        {"commit": "cd" * 20},
        {"model": "owner/other"},
        {"system": "Be brief."},
        {"method": "likelihood"},
        {"max_tokens": 7},
        {"dtype": "bfloat16"},
        {"image_splitting": False},
    ],
)
def test_what_can_change_a_reply_changes_its_hash(change):
    assert request_hash(**change) != request_hash()


def test_scored_options_are_in_the_hash():
    assert request_hash(method="likelihood", options=("two", "one")) != request_hash(method="likelihood")


def test_what_cannot_change_a_reply_leaves_its_hash():
    assert request_hash(device="cuda:1", batch_size=3, revision="v2") == request_hash()
    assert request_hash(method="likelihood", max_tokens=7) == request_hash(method="likelihood")
    assert request_hash(images=(), image_splitting=False) == request_hash(images=())
    assert request_hash(options=(), method="likelihood") == request_hash(options=())


def test_moving_a_folder_asks_nothing_again(folder):
    before = request_hash(model=folder, commit=TransformersProvider.current_revision(settings(folder)))
    moved = folder.rename(folder.with_name("renamed"))
    (moved / "README.md").write_text("Notes")
    (moved / "optimizer.bin").write_text("state")
    assert request_hash(model=moved, commit=TransformersProvider.current_revision(settings(moved))) == before


@pytest.mark.parametrize("name", ["config.json", "model.safetensors", "tokenizer.json", "chat_template.jinja"])
def test_an_edited_file_is_a_new_revision(folder, name):
    before = TransformersProvider.current_revision(settings(folder))
    (folder / name).write_text("[]")
    assert TransformersProvider.current_revision(settings(folder)) != before


def test_a_folder_that_holds_no_model_is_named(tmp_path):
    with pytest.raises(ModelError, match=r"has no config\.json"):
        TransformersProvider.current_revision(settings(tmp_path))
    with pytest.raises(ModelError, match="absent is not a folder"):
        TransformersProvider.current_revision(settings(tmp_path / "absent"))


def test_the_hub_names_the_commit_and_learns_nothing_of_the_machine(hub):
    assert TransformersProvider.current_revision(settings()) == COMMIT
    assert "torch" not in hub.agent


def test_a_pinned_commit_needs_no_hub(hub):
    hub.status = 500
    assert TransformersProvider.current_revision(settings(revision="cd" * 20)) == "cd" * 20


@pytest.mark.parametrize(
    ("status", "code", "message"),
    [
        (401, "RepoNotFound", "neither a folder nor a model on the Hub"),
        (403, "GatedRepo", "Accept its terms"),
        (404, "RevisionNotFound", "has no revision v2"),
        (403, "", "the Hub answered 403"),
        (503, "", "not in the Hugging Face cache"),
    ],
)
def test_the_hubs_refusal_is_explained(hub, status, code, message):
    hub.status, hub.code = status, code
    with pytest.raises(ModelError, match=message):
        TransformersProvider.current_revision(settings(revision="v2"))


def test_the_cached_commit_is_used_and_announced_when_the_hub_is_down(hub, monkeypatch):
    repository, cached = hub.cache / "models--owner--model", "cd" * 20
    for name, text in {"refs/main": cached, f"snapshots/{cached}/config.json": "{}"}.items():
        (repository / name).parent.mkdir(parents=True)
        (repository / name).write_text(text)
    notices = []
    monkeypatch.setattr(progress, "notice", notices.append)
    hub.status = 503
    assert TransformersProvider.current_revision(settings()) == cached
    assert len(notices) == 1
    assert cached[:12] in notices[0]


@pytest.mark.parametrize("head", [COMMIT, "cd" * 20], ids=["branch as it was", "branch moved"])
def test_a_partly_cached_model_is_completed_with_one_copy_of_its_weights(hub, head):
    hub.head = head
    wanted = ["chat_template.jinja", "config.json", "model.safetensors"]
    hub.files = dict.fromkeys([*wanted, "pytorch_model.bin", "onnx/config.json", "README.md"], b"{}")
    huggingface_hub.hf_hub_download("owner/model", "config.json", revision=COMMIT)
    folder = weights.fetch_metadata("owner/model", None, COMMIT)
    weights.fetch_weights("owner/model", None, COMMIT, folder)
    assert sorted(path.name for path in folder.iterdir()) == wanted


def test_a_malformed_name_is_explained_though_its_commit_is_pinned(hub):
    with pytest.raises(ModelError, match="neither a folder nor a model on the Hub"):
        weights.fetch_metadata("models/owner/model", COMMIT, COMMIT)


def test_a_listed_file_that_is_not_served_is_named(hub):
    hub.files = {"config.json": b"{}", "chat_template.jinja": None}
    with pytest.raises(ModelError, match=r"lists chat_template\.jinja but does not serve it"):
        weights.fetch_metadata("owner/model", None, COMMIT)


@pytest.mark.parametrize(("status", "cause"), [(503, "is unreachable"), (404, "was not found")])
def test_cached_files_outlast_the_hub_with_a_notice(hub, monkeypatch, status, cause):
    hub.files, notices = {"config.json": b"{}"}, []
    folder = weights.fetch_metadata("owner/model", None, COMMIT)
    monkeypatch.setattr(progress, "notice", notices.append)
    hub.status = status
    assert weights.fetch_metadata("owner/model", None, COMMIT) == folder
    assert len(notices) == 1
    assert cause in notices[0]
    with pytest.raises(ModelError, match=cause):
        weights.fetch_metadata("owner/model", None, "cd" * 20)


def test_only_answering_needs_torch_and_says_how_to_install_it(folder, hub):
    script = f"""
import sys
from medqa_pipeline.providers.local.settings import TransformersSettings
from medqa_pipeline.core.errors import ModelError
from medqa_pipeline.providers.local import TransformersProvider
from medqa_pipeline.core.prompts import Prompt
from medqa_pipeline.core.items import Question

for model in ("owner/model", {str(folder)!r}):
    settings = TransformersSettings(provider="transformers", model=model)
    provider = TransformersProvider(settings, TransformersProvider.current_revision(settings))
    request = provider.request(Prompt.single("Why?", Question("Why?", (), "en")))
assert not {{"torch", "transformers"}} & set(sys.modules)
sys.modules["torch"] = sys.modules["transformers"] = None
try:
    next(provider.answer([request], bytes))
except ModelError as error:
    print(error)
"""
    env = os.environ | {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HUB_DISABLE_IMPLICIT_TOKEN": "1"}
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, env=env)
    assert 'pip install ".[local]"' in done.stdout, done.stderr


@pytest.mark.parametrize(("files", "counts"), [([], "0 2 1"), (["preprocessor_config.json"], "0 3 0")])
def test_dry_run_counts_images_for_a_text_model_as_not_runnable(study, files, counts):
    for name in ("config.json", *files):
        study.write(f"model/{name}", "{}")
    study.write("a.png", picture())
    study.write_questions(questions(3, image=lambda n: "a.png" * (n == 0)))
    study.configure({"m": {"provider": "transformers", "model": "./model"}})
    said = " ".join(study.medqa("run", "--dry-run").text.split())
    assert f"exam m {counts} " in said
    assert ('conditions = ["without_image"]' in said) == (not files)

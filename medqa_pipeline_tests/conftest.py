import os
import subprocess
import sys
from pathlib import Path

import pytest

from medqa_pipeline_tests.hub import Hub
from medqa_pipeline_tests.servers import ModelServer
from medqa_pipeline_tests.study import Study

pytest.register_assert_rewrite("medqa_pipeline_tests.orchestration.week")
ROOT = Path(__file__).resolve().parents[1]
SHARED = ROOT.parent / "shared"


def require(present, reason):
    """Skip where something is absent, but never in CI."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture(scope="session", autouse=True)
def _own_environment():
    with pytest.MonkeyPatch.context() as patch:
        for name in ("DAGSTER_HOME", "MEDQA_CONFIG", "OPENAI_BASE_URL", "OPENAI_API_KEY", "ANTHROPIC_API_KEY"):
            patch.delenv(name, raising=False)
        yield


@pytest.fixture(scope="session")
def shared_data():
    require((SHARED / "data").is_dir(), "the real benchmarks are not in ../shared/data")
    return SHARED / "data"


@pytest.fixture(scope="session")
def medweave(shared_data, tmp_path_factory):
    """The stand-in, with its `snapshot` and `upstream` folders. Copy it before changing it."""
    folder = tmp_path_factory.mktemp("medweave")
    subprocess.run([sys.executable, SHARED / "tools" / "make_medweave.py", folder], check=True, capture_output=True)
    return folder


@pytest.fixture
def study(tmp_path, request):
    # The report takes a fifth of a small run, and these parts have no say in it.
    is_upstream = request.path.parent.name in ("asking", "providers", "importers", "prompting", "benchmarks")
    return Study(tmp_path, draws_report=not is_upstream)


@pytest.fixture
def server():
    with ModelServer() as running:
        yield running


@pytest.fixture
def hub(monkeypatch, tmp_path):
    from huggingface_hub import HfApi, constants, hf_hub_url

    with Hub() as running:
        # The client works both of these out when it is imported.
        monkeypatch.setattr(constants, "ENDPOINT", running.url)
        template = running.url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        assert HfApi().endpoint == running.url
        assert hf_hub_url("owner/name", "file", endpoint=running.url).startswith(running.url)
        monkeypatch.setattr(constants, "HF_TOKEN_PATH", str(tmp_path / "no-token"))
        monkeypatch.delenv("HF_TOKEN", raising=False)
        yield running

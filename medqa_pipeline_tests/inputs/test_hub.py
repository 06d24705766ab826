import pytest
from aiohttp import web
from huggingface_hub import constants

from medqa_pipeline.inputs.snapshot import SAMPLE
from medqa_pipeline_tests.servers import free_port
from medqa_pipeline_tests.study import picture

TABLE = b"id,question,A,B,answer,image\n" + b"".join(b"q%d,Case %d?,x,y,A,%d.png\n" % (n, n, n) for n in range(4))
FILES = {"questions.csv": TABLE, "unused.bin": b"?"} | {f"{n}.png": picture(n) for n in range(4)}
NEEDED = ["0.png", "1.png", "2.png", "3.png", "questions.csv"]


@pytest.fixture
def exam(study, hub):
    hub.commit(FILES)
    study.configure(exam={"source": "hf://datasets/owner/exam"})
    return study


def test_a_snapshot_is_paged_pinned_and_fetched_once(exam, hub):
    assert exam.steps() == []
    assert hub.pages == 2
    assert sorted(hub.downloads) == NEEDED
    assert exam.sql("SELECT revision FROM benchmarks") == [(hub.head,)]
    assert exam.sql("SELECT path FROM files ORDER BY path") == [(name,) for name in NEEDED]
    assert exam.check() == (None, {})
    assert len(hub.downloads) == len(NEEDED)


def test_a_private_repository_opens_with_the_usual_token(exam, hub, monkeypatch):
    hub.token = "hf_" + "s3cret" * 5
    assert "is private or misnamed, and you are not logged in" in exam.check()[0]
    monkeypatch.setenv("HF_TOKEN", hub.token)
    assert exam.check() == (None, {})
    assert not [path for path in exam.data.rglob("*") if path.is_file() and hub.token.encode() in path.read_bytes()]


@pytest.mark.parametrize(
    ("refusal", "message"),
    [
        ((403, "GatedRepo"), "is gated"),
        ((404, "RepoNotFound"), "was not found"),
        ((404, "RevisionNotFound"), "has no revision"),
    ],
)
def test_a_refusal_has_its_own_message_and_never_falls_back(exam, hub, refusal, message):
    assert exam.check()[0] is None
    hub.refusal = refusal
    assert message in exam.check()[0]


def test_an_unreachable_hub_falls_back_on_the_stored_snapshot_and_says_so(exam, hub, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(constants, "ENDPOINT", f"http://127.0.0.1:{free_port()}")
        assert "is unreachable" in exam.check()[0]
    assert exam.check() == (None, {})
    monkeypatch.setattr(constants, "ENDPOINT", f"http://127.0.0.1:{free_port()}")
    error, failed = exam.check()
    assert error is None
    assert f"using the stored snapshot of revision {hub.head}" in failed["source_reachable"].message


def test_a_rate_limit_is_waited_out_and_nothing_is_fetched_twice(exam, hub):
    refusals = ["2.png"]

    def fault(request, name):
        if name in refusals:
            refusals.remove(name)
            return web.Response(status=429, headers={"Retry-After": "0"})
        return None

    hub.fault = fault
    assert exam.check() == (None, {})
    assert refusals == []
    assert sorted(hub.downloads) == NEEDED


def test_a_broken_transfer_is_taken_up_again(exam, hub):
    broken = []

    async def fault(request, name):
        if name != "1.png" or broken:
            return None
        broken.append(name)
        response = web.StreamResponse(headers={"Content-Length": str(len(FILES[name]))})
        await response.prepare(request)
        await response.write(FILES[name][:20])
        request.transport.close()
        return response

    hub.fault = fault
    assert exam.check() == (None, {})
    assert broken == ["1.png"]


@pytest.mark.parametrize("corrupt", ["questions.csv", "3.png"])
def test_corrupt_bytes_of_the_right_length_are_refused_and_the_rest_is_kept(exam, hub, corrupt):
    hub.fault = lambda request, name: web.Response(body=FILES[name][::-1]) if name == corrupt else None
    assert f"{corrupt} does not match the Hub's digest" in exam.check()[0]
    hub.fault = lambda request, name: None
    assert exam.check() == (None, {})
    assert sorted(hub.downloads) == NEEDED


def test_a_new_revision_reports_what_changed(exam, hub):
    first = hub.head
    assert exam.steps() == []
    table = TABLE.replace(b"q0,", b"q9,").replace(b"Case 1?", b"Case one?").replace(b"A,2.png", b"B,2.png")
    hub.commit(FILES | {"questions.csv": table})
    assert exam.steps() == []
    assert hub.downloads[len(NEEDED) :] == ["questions.csv"]
    assert exam.sql("SELECT message, rows FROM checks WHERE name = 'changes'") == [
        (
            "the snapshot changed: 1 added, 1 removed, 1 edited, 1 keys changed",
            ["q9: added", "q0: removed", "q1: edited", "q2: key changed"],
        )
    ]
    exam.configure(exam={"source": f"hf://datasets/owner/exam@{first}/questions.csv"})
    assert exam.items()[0]["item_id"] == "q0"


def test_one_domain_of_medweave_fetches_only_its_own_files(study, hub):
    root = SAMPLE / "medweave"
    hub.commit({path.relative_to(root).as_posix(): path.read_bytes() for path in root.rglob("*") if path.is_file()})
    study.configure(benchmarks={"medweave": {"subsets": ["heart"]}})
    assert study.items("medweave")
    assert {name for name in hub.downloads if "heart" not in name} == {"SHA256SUMS", "image_manifests/all.jsonl"}
    assert any(name.startswith("images/heart") for name in hub.downloads)

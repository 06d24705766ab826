import runpy

from medqa_pipeline_tests.conftest import ROOT


def test_suspicion_ranks_mmlu_reduxs_wrong_keys_first(study, shared_data):
    script = runpy.run_path(str(ROOT / "perf" / "suspicion.py"))
    labels = script["write_study"](shared_data, study.folder)
    assert study.steps() == []
    queue = study.sql(script["QUEUE"])
    assert len(queue) == 600
    assert script["auc"](queue, labels) >= 0.95
    assert "of 14 are right" in study.medqa("trace", queue[0][0]).text

import shutil

import pytest

from medqa_pipeline_tests.review import ward
from medqa_pipeline_tests.study import Study


@pytest.fixture(scope="package")
def written(tmp_path_factory):
    """The study after a run and `medqa review`. It is shared, so change only `sent`."""
    study = Study(tmp_path_factory.mktemp("ward"))
    ward.set_up(study)
    assert study.steps() == []
    assert study.medqa("review").status == 0
    return study


@pytest.fixture
def sent(written, tmp_path):
    """A copy of it, which names the workbook as its corrections."""
    study = Study(shutil.copytree(written.folder, tmp_path / "ward"))
    ward.configure(study, corrections="review.xlsx")
    return study

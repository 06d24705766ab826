import json
import shutil
import subprocess
import uuid
from pathlib import Path

import openpyxl
import pytest

from medqa_pipeline_tests.conftest import require
from medqa_pipeline_tests.review import ward
from medqa_pipeline_tests.services import running

pytestmark = pytest.mark.services
SYSTEM_PYTHON = "/usr/bin/python3"


def pictures_by_item(path):
    sheet = openpyxl.load_workbook(path)["Keys"]
    return {sheet.cell(image.anchor._from.row + 1, 1).value: image._data() for image in sheet._images}


def test_a_workbook_that_is_sorted_and_partly_filled_in_libreoffice_gives_the_corrected_figures(sent, tmp_path):
    require(shutil.which("soffice"), "LibreOffice is not installed")
    require(subprocess.run([SYSTEM_PYTHON, "-c", "import uno"], check=False).returncode == 0, "python3-uno is absent")
    path, pipe = sent.folder / "review.xlsx", uuid.uuid4().hex
    pictures = pictures_by_item(path)
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    with running(["soffice", profile, "--headless", f"--accept=pipe,name={pipe};urp;"], tmp_path / "calc.log"):
        script = Path(__file__).with_name("calc.py")
        subprocess.run([SYSTEM_PYTHON, script, pipe, path, json.dumps(ward.VERDICTS)], check=True, timeout=240)
    assert [row["Item"] for row in ward.rows_of(path, "Keys")] == ["c2", "c1", "c0"]
    assert pictures_by_item(path) == pictures
    cells = [cell for row in openpyxl.load_workbook(path)["Replies"] for cell in row]
    assert [cell.data_type for cell in cells if cell.value == ward.FORMULA] == ["s"]
    assert sent.medqa("publish").status == 0
    assert ward.figures(sent) == ward.CORRECTED

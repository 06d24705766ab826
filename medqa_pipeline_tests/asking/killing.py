"""A program that asks each of a study's models in batches, and kills the run at a seeded moment.

A moment is a line of the code that submits and collects. The runs are forked, so that the imports are paid for once.
"""

import os
import random
import signal
import sys
from pathlib import Path

from medqa_pipeline.asking import batches
from medqa_pipeline.storage import batches as stored
from medqa_pipeline_tests.study import Study

WATCHED = {module.__file__ for module in (batches, stored)}
UNRECORDED = "after the vendor has made the batch, and before its id is on the disk"


def forked(study, model, runs, moment=None):
    """Returns the wait status, and how many moments there were."""
    counter, passed = study.folder / "moments", 0

    def trace(frame, event, _):
        nonlocal passed
        if frame.f_code.co_filename not in WATCHED or frame.f_code.co_name in ("batch_files", "batch_folder", "name"):
            return None
        passed += event == "line"
        is_unrecorded = frame.f_code is stored.save_batch.__code__ and frame.f_locals["batch"].id is not None
        if passed == moment or (moment == UNRECORDED and is_unrecorded):
            os.kill(os.getpid(), signal.SIGKILL)
        return trace

    if (child := os.fork()) == 0:
        try:
            sys.settrace(trace)
            for _ in range(runs):
                study.walk(lambda node: node.model == model)
            counter.write_text(str(passed))
        finally:
            os._exit(0)
    return os.waitpid(child, 0)[1], int(counter.read_text())


if __name__ == "__main__":
    batches.SETTLE_SECONDS = 0.1
    study, (unharmed, *models), lots = Study(Path(sys.argv[1])), sys.argv[2:], random.Random(0)
    _, moments = forked(study, unharmed, 2)
    spread = [1 + int((n + lots.random()) / (len(models) - 1) * moments) for n in range(len(models) - 1)]
    for model, moment in zip(models, [*spread, UNRECORDED], strict=True):
        status, _ = forked(study, model, 2, moment)
        assert os.WIFSIGNALED(status), model
        forked(study, model, 2)

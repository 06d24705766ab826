"""The other tools: their pinned versions, their environments, and how each is started."""

import subprocess
import sys
import venv
from dataclasses import dataclass, replace
from pathlib import Path

from speed.processes import Usage, measure
from speed.questions import Questions
from speed.trial import BenchmarkError

_CLIENTS = Path(__file__).resolve().parent / "clients"
_ENVIRONMENTS = Path(__file__).resolve().parents[1] / ".peers"


def python_with(name: str, requirements: tuple[str, ...]) -> Path:
    """The interpreter of a named environment, which is installed unless it has these requirements."""
    folder = _ENVIRONMENTS / name
    python, stamp = folder / "bin" / "python", folder / "requirements.txt"
    if not stamp.is_file() or tuple(stamp.read_text().split()) != requirements:
        print(f"  installing {name}", file=sys.stderr)
        venv.create(folder, with_pip=True, symlinks=True)
        if subprocess.run([python, "-m", "pip", "install", "--quiet", *requirements], stdout=sys.stderr).returncode:
            raise BenchmarkError(f"pip could not install {' '.join(requirements)}")
        stamp.write_text("\n".join(requirements))
    return python


@dataclass(frozen=True)
class Peer:
    """A peer without requirements runs in this environment."""

    name: str
    client: str
    settings: str
    requirements: tuple[str, ...] = ()
    arguments: tuple[str, ...] = ()

    def python(self) -> Path:
        if not self.requirements:
            return Path(sys.executable)
        return python_with(self.name.partition(",")[0].lower(), self.requirements)

    def run(self, title: str, folder: Path, questions: Questions, url: str, in_flight: int) -> Usage:
        command = [self.python(), _CLIENTS / self.client, questions.prompts, url, str(in_flight), *self.arguments]
        caches = dict.fromkeys(("HF_HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME"), str(folder))
        return measure(title, command, folder, caches | {"TQDM_DISABLE": "1"})

    def describe(self) -> str:
        pins = "".join(f"`{requirement}`, " for requirement in self.requirements)
        return f"- {self.name}: {pins}{self.settings}."


BARE_LOOP = Peer("bare aiohttp loop", "bare_loop.py", "encodes, sends and compares; keeps nothing")
LM_EVAL = Peer(
    "lm-eval",
    "lm_eval_task.py",
    "without torch, its task index, a tokenizer, progress bars or bootstrap",
    ("lm-eval[api]==0.4.13",),
)
LM_EVAL_STRIPPED = replace(
    LM_EVAL,
    name="lm-eval, stripped",
    settings="the same, but handed finished prompts and keeping no reply",
    arguments=("stripped",),
)
INSPECT = Peer(
    "Inspect",
    "inspect_task.py",
    "without display, image logging or the live log",
    ("inspect-ai==0.3.298", "openai==3.76.1"),
)

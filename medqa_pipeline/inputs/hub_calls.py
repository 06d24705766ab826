"""Calling the Hugging Face Hub, for datasets and models alike: its waiting times, and what its refusals mean."""

import logging
import re
import time
from collections.abc import Callable
from itertools import count
from typing import NamedTuple, TypeVar

from huggingface_hub import constants, errors, get_token
from huggingface_hub.utils import parse_ratelimit_headers  # type: ignore[attr-defined]
from huggingface_hub.utils.tqdm import are_progress_bars_disabled, disable_progress_bars

from medqa_pipeline.core import progress
from medqa_pipeline.core.errors import InputError, UnreachableError

T = TypeVar("T")
_RATE_LIMIT_WAITS = 12
_WAITING = "The Hub's rate limit was reached; waiting {} s."
_XET_CAUSE = re.compile(r"\b[45]\d\d [A-Z][A-Za-z ]+|No space left on device|timed out")
_SIGN_IN = "set HF_TOKEN or run `hf auth login`"


class Repository(NamedTuple):
    """How messages speak of a repository: what to do if it is `misnamed`, or if it is `out_of_reach`."""

    title: str
    revision: str | None
    misnamed: str
    out_of_reach: str

    def call(self, call: Callable[[], T], file: str | None = None) -> T:
        """Raises UnreachableError if the Hub gives no verdict on the repository, and InputError if it refuses."""
        _quieten_client()
        waits = count()
        while True:
            try:
                return call()
            except Exception as raised:  # The client passes on whatever its HTTP and Xet libraries raise.
                # It reports a failed look-up of a file as "not in the cache", with the reason as its cause.
                error = (raised.__cause__ if isinstance(raised, errors.LocalEntryNotFoundError) else None) or raised
                response = error.response if isinstance(error, errors.HfHubHTTPError) else None
                if response is None or response.status_code != 429 or (waited := next(waits)) == _RATE_LIMIT_WAITS:
                    raise self._explain(error, file) from None
                limit, stated = parse_ratelimit_headers(response.headers), response.headers.get("retry-after", "")
                seconds = limit.reset_in_seconds + 1 if limit and not limit.remaining else 2**waited
                seconds = min(int(stated) if stated.isdigit() else seconds, 600)
                progress.notice(_WAITING.format(seconds))
                time.sleep(seconds)

    def _explain(self, error: BaseException, file: str | None) -> InputError:
        status = error.response.status_code if isinstance(error, errors.HfHubHTTPError) else None
        if isinstance(error, errors.GatedRepoError):
            return InputError(f"{self.title} is gated\n  Accept its terms on its Hub page, then {_SIGN_IN}.")
        if isinstance(error, errors.RevisionNotFoundError):
            return InputError(f"{self.title} has no revision {self.revision}\n  Correct the revision, or remove it.")
        if status == 402:
            return InputError(
                f"{self.title} cannot be fetched: your Hub account has used up its allowance of downloads\n"
                "  Wait until the Hub renews it, have it raised, or use a local copy."
            )
        if status in (401, 403):
            login = "your token does not open it" if get_token() else "you are not logged in"
            return InputError(
                f"{self.title} is private or misnamed, and {login} (the Hub answered {status})\n"
                f"  {self.misnamed} If it is private, ask its owner for access, then {_SIGN_IN}."
            )
        if status == 404 and file:
            return InputError(f"{self.title} lists {file} but does not serve it\n  Try again, or use a local copy.")
        if isinstance(error, errors.RemoteEntryNotFoundError):
            return InputError(f"{self.title} has no such file or folder\n  Correct the path that follows its name.")
        if status == 404 or isinstance(error, errors.HFValidationError):
            return InputError(f"{self.title} was not found\n  {self.misnamed} If it is private, ask for access.")
        # Not the error's own text: it can hold a signed download address.
        reason = f"HTTP {status}" if status else getattr(error, "strerror", None) or type(error).__name__
        if isinstance(error, RuntimeError) and (xet := _XET_CAUSE.search(str(error))):
            reason = xet[0]
        if file:
            xet_off = " HF_HUB_DISABLE_XET=1 fetches it by plain HTTP." if isinstance(error, RuntimeError) else ""
            return InputError(
                f"the download of {file} broke off ({reason})\n  Run again: whole files are kept.{xet_off}"
            )
        return UnreachableError(f"{self.title} is unreachable ({reason})\n  {self.out_of_reach}")


def _quieten_client() -> None:
    """No telemetry, and none of the client's own progress bars or warnings."""
    constants.HF_HUB_DISABLE_TELEMETRY = True
    if not are_progress_bars_disabled():
        disable_progress_bars()
    logger = logging.getLogger("huggingface_hub")
    logger.setLevel(logging.WARNING)
    logger.handlers, logger.propagate = [_WaitNotices()], False


class _WaitNotices(logging.Handler):
    """The client waits out the rate limits of listings and downloads itself, for minutes, and only logs that."""

    def emit(self, record: logging.LogRecord) -> None:
        if waiting := re.match(r"Rate limited. Waiting (\d+)", record.getMessage()):
            progress.notice(_WAITING.format(waiting[1]))

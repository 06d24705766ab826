"""Dropping a default of ours that a server rejects. That changes every request, so the stage starts over."""

from medqa_pipeline.core import progress
from medqa_pipeline.providers.base import RequestError, ServedProvider
from medqa_pipeline.storage.archive import ReplyArchive
from medqa_pipeline.storage.events import DefaultRejected
from medqa_pipeline.storage.run import Run


def drop_default(run: Run, provider: ServedProvider, archive: ReplyArchive, error: RequestError) -> bool:
    """False if the error concerns no default, or if replies were paid for with it: all would be asked again."""
    if not error.instead:
        return False
    own = {one.identity.settings_hash for one in (provider, provider.with_old_default())}
    if "token_cap" not in error.instead and any(entry.asker in own for entry in archive.entries()):
        return False
    configured = provider.as_configured().identity.settings_hash
    if not any(
        (one.settings_hash, one.instead) == (configured, error.instead) for one in run.history.rejected_defaults
    ):
        said = str(error).partition("\n")[0]
        run.history.add(DefaultRejected(settings_hash=configured, instead=error.instead, error=said, run_id=run.run_id))
        settings = ", ".join(f"{name} = {value!r}".replace("'", '"') for name, value in error.instead.items())
        settings = settings.replace("token_cap", "max_tokens")
        progress.notice(f"{provider.settings.model}: {said}\n  That was a default; from now on it gets {settings}.")
    return True

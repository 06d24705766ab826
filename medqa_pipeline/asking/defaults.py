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
    askers = {provider.fingerprint()[:16], provider.with_old_default().fingerprint()[:16]}
    if "token_cap" not in error.instead and any(entry.asker in askers for entry in archive.entries()):
        return False
    if not run.history.latest(DefaultRejected, asker=provider.asker, instead=error.instead):
        said = str(error).partition("\n")[0]
        run.history.add(DefaultRejected(asker=provider.asker, instead=error.instead, error=said))
        settings = ", ".join(f"{name} = {value!r}".replace("'", '"') for name, value in error.instead.items())
        settings = settings.replace("token_cap", "max_tokens")
        progress.notice(f"{provider.settings.model}: {said}\n  That was a default; from now on it gets {settings}.")
    return True

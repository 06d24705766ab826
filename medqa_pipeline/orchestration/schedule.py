"""When nights run, and what they are called."""

from datetime import UTC, datetime, timedelta
from itertools import islice
from zoneinfo import ZoneInfo

from dagster._utils.schedules import cron_string_iterator

from medqa_pipeline.config.settings import Config

# A tick that is this late was missed: the scheduler has only just been started.
_MISSED_AFTER = timedelta(minutes=15)


def label_at(config: Config, time: datetime) -> str:
    """The date. Where the schedule fires more than once on it, also the time, or later ticks would ask nothing."""
    local = time.astimezone(ZoneInfo(config.nightly.timezone))
    midnight = local.replace(hour=0, minute=0, second=0, microsecond=0)
    ticks = cron_string_iterator(midnight.timestamp(), config.nightly.cron, config.nightly.timezone)
    if [tick.date() for tick in islice(ticks, 2)] != [local.date()] * 2:
        return f"{local:%F}"
    # When the clocks go back, an hour comes twice.
    return f"{local:%FT%H:%M}{'.2' if local.fold else ''}"


def is_missed(due: datetime) -> bool:
    return datetime.now(UTC) - due > _MISSED_AFTER

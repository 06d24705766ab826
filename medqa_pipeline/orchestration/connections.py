"""Making Dagster's SQLite event log cheaper for the length of a run.

For each statement it builds an engine, compiles the SQL again, and on closing folds the write-ahead log into the file.
That was most of the time of a run that had nothing to do.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial

import dagster as dg
import sqlalchemy
from dagster._core.storage.event_log import SqliteEventLogStorage

_INDEX = "index"
_BUSY_SECONDS = 30


@contextmanager
def reusing_engines(instance: dg.DagsterInstance) -> Iterator[None]:
    storage = instance.event_log_storage
    if type(storage) is not SqliteEventLogStorage or "run_connection" in vars(storage):
        yield
        return
    usual, lock = storage.run_connection, threading.Lock()

    @cache
    def engine(shard: str) -> sqlalchemy.Engine:
        with usual(shard):  # It makes the tables.
            url = storage.conn_string_for_shard(shard)
        return sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool, connect_args={"timeout": _BUSY_SECONDS})

    @contextmanager
    def connection(run_id: str) -> Iterator[sqlalchemy.Connection]:
        with lock, engine(run_id).begin() as opened:
            # A power cut may lose the log's last events, and cannot damage it. Replies are in the archive.
            opened.exec_driver_sql("PRAGMA synchronous = NORMAL")
            yield opened

    # An idle reader puts the folding off. A run's own file has none: the UI follows it by watching that file change.
    with engine(_INDEX).connect() as idle:
        idle.exec_driver_sql("SELECT count(*) FROM sqlite_master").all()
        vars(storage).update(run_connection=connection, index_connection=partial(connection, _INDEX))
        try:
            yield
        finally:
            del vars(storage)["run_connection"], vars(storage)["index_connection"]

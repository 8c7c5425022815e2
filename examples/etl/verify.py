"""`verify`: check that the database is still what `consolidate` wrote. It writes nothing."""

import sqlite3
from contextlib import closing, suppress

from etl import database, raw
from etl.adapters import SOURCES
from etl.errors import EtlError
from etl.model import NUMBERS, Source, require_complete
from etl.progress import say


def run() -> None:
    if not database.PATH.is_file():
        raise EtlError(f"{database.PATH} does not exist; run `pipeline consolidate`")
    try:
        digests = _check()
    except (sqlite3.Error, UnicodeDecodeError) as error:
        raise _failure("damaged", error) from error
    except EtlError as error:
        raise _failure("inconsistent", error) from error
    say(f"{database.PATH}: ok, {len(NUMBERS)} elements from {' and '.join(digests)}")
    for source in SOURCES.values():
        # A later scrape makes the database old, not wrong.
        with suppress(EtlError, OSError):
            if raw.digest(source, raw.load(source)) != digests.get(source.name):
                say(f"note: {raw.path(source)} has newer data; run `pipeline consolidate`")


def _failure(state: str, cause: Exception) -> EtlError:
    return EtlError(f"{database.PATH} is {state}: {cause}; run `pipeline consolidate`")


def _check() -> dict[str, str]:
    """Return each consolidated source's digest. The checks that can name a fault go first."""
    # `immutable` keeps SQLite from making journal or lock files.
    uri = f"{database.PATH.resolve().as_uri()}?mode=ro&immutable=1"
    with closing(sqlite3.connect(uri, uri=True)) as db:
        (verdict,) = db.execute("PRAGMA integrity_check(1)").fetchone()
        if verdict != "ok":
            raise sqlite3.DatabaseError(verdict)
        digests = dict(db.execute("SELECT name, sha256 FROM sources").fetchall())
        if not digests or not digests.keys() <= SOURCES.keys():
            raise EtlError(f"it lists the sources {list(digests)}")
        for name, digest in digests.items():
            _check_source(db, SOURCES[name], digest)
    content = database.PATH.read_bytes()
    if content != database.with_checksum(content):
        raise sqlite3.DatabaseError("its bytes do not match its checksum")
    return digests


def _check_source(db: sqlite3.Connection, source: Source, digest: str) -> None:
    rows = db.execute(f"SELECT number, symbol, {source.field} FROM elements")
    records = [source.record(*row) for row in rows]
    require_complete("it", records)
    if raw.digest(source, records) != digest:
        raise EtlError(f"its values differ from those consolidated from {source.name}")

"""`consolidate`: join whichever sources have been scraped into a new database."""

import sqlite3
from contextlib import closing

from etl import atomic, database, raw
from etl.adapters import SOURCES
from etl.errors import EtlError
from etl.model import Record, Source
from etl.progress import say

Scraped = dict[Source, list[Record]]

DRAFT = database.PATH.with_suffix(".db.tmp")


def run() -> None:
    scraped = {source: raw.load(source) for source in SOURCES.values() if raw.path(source).exists()}
    if not scraped:
        raise EtlError(f"nothing has been scraped; run `pipeline scrape <{'|'.join(SOURCES)}>`")
    symbols = _agreed_symbols(scraped)
    DRAFT.unlink(missing_ok=True)  # Left by a run that was killed.
    try:
        _build_draft(symbols, scraped)
        # SQLite would replay an old file's leftover journal into the new one.
        for suffix in ("-journal", "-wal", "-shm"):
            database.PATH.with_suffix(f".db{suffix}").unlink(missing_ok=True)
        atomic.write(database.PATH, database.with_checksum(DRAFT.read_bytes()), draft=DRAFT)
    except sqlite3.Error as error:
        raise EtlError(f"cannot build {database.PATH}: {error}") from error
    finally:
        DRAFT.unlink(missing_ok=True)
    names = " and ".join(source.name for source in scraped)
    say(f"{database.PATH}: wrote {len(symbols)} elements from {names}")


def _agreed_symbols(scraped: Scraped) -> dict[int, str]:
    symbols: dict[int, str] = {}
    for source, records in scraped.items():
        for record in records:
            known = symbols.setdefault(record.number, record.symbol)
            if known != record.symbol:
                raise EtlError(
                    f"the sources disagree: element {record.number} is {record.symbol} in "
                    f"{source.name} and {known} elsewhere; scrape both again"
                )
    return symbols


def _build_draft(symbols: dict[int, str], scraped: Scraped) -> None:
    with closing(sqlite3.connect(DRAFT)) as db, db:
        # The rename is the transaction, so the draft needs no journal.
        db.executescript(f"PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; {database.SCHEMA}")
        db.executemany("INSERT INTO elements (number, symbol) VALUES (?, ?)", symbols.items())
        for source, records in scraped.items():
            db.executemany(
                f"UPDATE elements SET {source.field} = ? WHERE number = ?",
                [(record.value, record.number) for record in records],
            )
            db.execute(
                "INSERT INTO sources VALUES (?, ?, ?)",
                (source.name, len(records), raw.digest(source, records)),
            )

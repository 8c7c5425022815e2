"""The JSON Lines format of `data/raw/SOURCE.jsonl`."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path

from etl.errors import EtlError, LayoutError
from etl.model import Record, Source, require_complete
from etl.settings import DATA


def path(source: Source) -> Path:
    return DATA / "raw" / f"{source.name}.jsonl"


def encode(source: Source, records: Iterable[Record]) -> bytes:
    """Sorted, so that equal records give equal bytes."""
    rows = (
        {"number": record.number, "symbol": record.symbol, source.field: record.value}
        for record in sorted(records, key=lambda record: record.number)
    )
    return "".join(f"{json.dumps(row)}\n" for row in rows).encode()


def digest(source: Source, records: Iterable[Record]) -> str:
    return hashlib.sha256(encode(source, records)).hexdigest()


def read(source: Source, file: Path) -> list[Record]:
    records = []
    for position, line in enumerate(file.read_bytes().splitlines(), start=1):
        try:
            row = json.loads(line)
            records.append(source.record(row["number"], row["symbol"], row[source.field]))
        except (ValueError, KeyError, TypeError, LayoutError) as error:
            raise EtlError(f"{file}:{position} is not a record of {source.name}") from error
    return records


def load(source: Source) -> list[Record]:
    """The published records, which must be complete."""
    try:
        records = read(source, path(source))
        require_complete(str(path(source)), records)
    except EtlError as error:
        raise EtlError(f"{error}; run `pipeline scrape {source.name}`") from error
    return records

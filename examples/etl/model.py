"""What a valid record, page and complete source look like."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from etl.errors import EtlError, LayoutError

NUMBERS = range(1, 119)


@dataclass(frozen=True)
class Record:
    """One source's fact about one element: `value` is its name or its mass."""

    number: int
    symbol: str
    value: str | float


@dataclass(frozen=True)
class Page:
    number: int
    total: int
    records: list[Record]


@dataclass(frozen=True)
class Source:
    name: str
    extension: str
    field: str
    """What `Record.value` is called in the raw file and in the database."""
    record: Callable[[object, object, object], Record]
    """Validates an untrusted number, symbol and value."""
    parse: Callable[[str], Page]


def checked_record(number: object, symbol: object, value: str | float) -> Record:
    if type(number) is not int or number not in NUMBERS:
        raise LayoutError(f"{number!r} is not an atomic number")
    if not isinstance(symbol, str) or not re.fullmatch("[A-Z][a-z]?", symbol):
        raise LayoutError(f"{symbol!r} is not a symbol")
    return Record(number, symbol, value)


def checked_page(number: object, total: object, records: list[Record]) -> Page:
    # No page is empty, which bounds how many requests a source can ask for.
    if type(number) is not int or type(total) is not int or not 1 <= number <= total <= NUMBERS[-1]:
        raise LayoutError(f"page {number!r} of {total!r} is not a valid position")
    if not records:
        raise LayoutError("the page lists no elements")
    return Page(number, total, records)


def require_complete(origin: str, records: Sequence[Record]) -> None:
    """Fail unless every element appears exactly once."""
    numbers = Counter(record.number for record in records)
    symbols = Counter(record.symbol for record in records)
    faults: dict[str, Sequence[object]] = {
        "missing elements": [number for number in NUMBERS if number not in numbers],
        "duplicate elements": [number for number, count in numbers.items() if count > 1],
        "duplicate symbols": [symbol for symbol, count in symbols.items() if count > 1],
    }
    found = [f"{fault}: {_abridged(items)}" for fault, items in faults.items() if items]
    if found:
        raise EtlError(f"{origin} has {'; '.join(found)}")


def _abridged(items: Sequence[object], shown: int = 5) -> str:
    rest = f" and {len(items) - shown} more" if len(items) > shown else ""
    return ", ".join(map(str, items[:shown])) + rest

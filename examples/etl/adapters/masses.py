"""The `masses` source: a paginated JSON feed of atomic masses."""

import json

from etl.errors import LayoutError
from etl.model import Page, Record, Source, checked_page, checked_record


def record(number: object, symbol: object, mass: object) -> Record:
    if isinstance(mass, bool) or not isinstance(mass, (int, float)) or not 1 <= mass < 400:
        raise LayoutError(f"{mass!r} is not an atomic mass")
    return checked_record(number, symbol, float(mass))


def parse(text: str) -> Page:
    try:
        feed = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise LayoutError(f"not JSON ({error})") from error
    page, pages, unit, items = _fields(feed, "page", "pages", "unit", "items")
    if unit != "u":
        raise LayoutError(f"the unit is {unit!r}, not 'u'")
    if not isinstance(items, list):
        raise LayoutError("`items` is not a list")
    records = [record(*_fields(item, "number", "symbol", "mass")) for item in items]
    return checked_page(page, pages, records)


def _fields(value: object, *keys: str) -> list[object]:
    if not isinstance(value, dict):
        raise LayoutError(f"expected an object with {', '.join(keys)}")
    for key in keys:
        if key not in value:
            raise LayoutError(f"the key `{key}` is missing")
    return [value[key] for key in keys]


SOURCE = Source(name="masses", extension="json", field="mass", record=record, parse=parse)

"""`health`: prove that each adapter still understands its source. It writes nothing."""

from etl.adapters import SOURCES
from etl.errors import EtlError
from etl.fetch import fetch_page
from etl.progress import say


def run() -> None:
    failures = []
    for source in SOURCES.values():
        try:
            page = fetch_page(source, 1)
        except EtlError as error:
            failures.append(f"{source.name}: {error}")
        else:
            say(f"{source.name}: ok, {len(page.records)} records on page 1 of {page.total}")
    if failures:
        raise EtlError("; ".join(failures))

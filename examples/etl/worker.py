"""`worker SOURCE`: fetch a share of the pages; the last copy to finish publishes them all."""

from etl import attest, raw, settings
from etl.errors import EtlError
from etl.fetch import fetch_page
from etl.model import Source, require_complete
from etl.progress import say
from etl.staging import Staging


def run(source: Source) -> None:
    attest.require_scrape_task(source.name)
    seat = settings.seat()
    staging = Staging(source, seat)
    if not staging.is_done():
        _fetch_share(source, seat, staging)
    with staging.finish() as last:
        if last:
            records = staging.records()
            require_complete(f"the source {source.name}", records)
            staging.publish(records)
            say(f"{source.name}: wrote {len(records)} records to {raw.path(source)}")


def _fetch_share(source: Source, seat: settings.Seat, staging: Staging) -> None:
    # Every copy reads the first page, to learn how many there are.
    first = fetch_page(source, 1)
    share = range(seat.index + 1, first.total + 1, seat.workers)
    say(f"{source.name}: worker {seat.index} takes {len(share)} of {first.total} pages")
    for number in share:
        if staging.has(number):
            continue
        page = first if number == 1 else fetch_page(source, number)
        if page.total != first.total:
            raise EtlError(f"{source.name} went from {first.total} to {page.total} pages")
        staging.put(page)
        say(f"{source.name}: page {number} of {page.total}, {len(page.records)} records")

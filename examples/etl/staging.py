"""The folder in which one run's workers gather pages.

All progress is in files that appear atomically, so a worker that is killed at any point can
be restarted alone. For the same reason the folder outlives its run: the next one clears it.
"""

import fcntl
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from etl import atomic, raw
from etl.model import Page, Record, Source
from etl.settings import DATA, Seat


class Staging:
    def __init__(self, source: Source, seat: Seat) -> None:
        self._source = source
        self._seat = seat
        run = DATA / "staging" / seat.run_id
        self._folder = run / source.name
        self._draft = self._folder / f"worker-{seat.index}.tmp"
        self._folder.mkdir(parents=True, exist_ok=True)
        # The runner's lock serialises runs, so no other run is live.
        for other in run.parent.iterdir():
            if other != run:
                shutil.rmtree(other, ignore_errors=True)  # Sibling workers race to do this.

    def has(self, page: int) -> bool:
        return self._page(page).exists()

    def put(self, page: Page) -> None:
        content = raw.encode(self._source, page.records)
        atomic.write(self._page(page.number), content, draft=self._draft)

    def records(self) -> list[Record]:
        pages = sorted(self._folder.glob("page-*.jsonl"))
        return [record for page in pages for record in raw.read(self._source, page)]

    def is_done(self) -> bool:
        return self._done(self._seat.index).exists()

    @contextmanager
    def finish(self) -> Iterator[bool]:
        """Mark this worker done, and tell whether all are, while no other can finish."""
        with (self._folder / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            self._done(self._seat.index).touch()
            yield all(self._done(index).exists() for index in range(self._seat.workers))

    def publish(self, records: list[Record]) -> None:
        atomic.write(raw.path(self._source), raw.encode(self._source, records), draft=self._draft)

    def _page(self, number: int) -> Path:
        return self._folder / f"page-{number}.jsonl"

    def _done(self, index: int) -> Path:
        return self._folder / f"worker-{index}.done"

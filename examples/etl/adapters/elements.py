"""The `elements` source: HTML pages with a table of number, symbol and name."""

from __future__ import annotations

import re
from html.parser import HTMLParser

from etl.errors import LayoutError
from etl.model import Page, Record, Source, checked_page, checked_record

HEADINGS = ["Number", "Symbol", "Name"]


class _Reader(HTMLParser):
    """Collects the cells of `table#elements` and the text of `span#pager`."""

    def __init__(self) -> None:
        super().__init__()
        self.rows: list[list[str]] = []
        self.pager = ""
        self._in_table = self._in_cell = self._in_pager = False

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "table" and ("id", "elements") in attrs:
            self._in_table = True
        elif tag == "span" and ("id", "pager") in attrs:
            self._in_pager = True
        elif tag == "tr" and self._in_table:
            self.rows.append([])
            self._in_cell = False
        elif tag in ("td", "th") and self._in_table and self.rows:
            self.rows[-1].append("")
            self._in_cell = True

    def handle_endtag(self, tag: str) -> None:
        if tag == "table":
            self._in_table = self._in_cell = False
        elif tag == "span":
            self._in_pager = False
        elif tag in ("td", "th"):
            self._in_cell = False

    def handle_data(self, data: str) -> None:
        if self._in_cell:
            self.rows[-1][-1] += data
        elif self._in_pager:
            self.pager += data


def record(number: object, symbol: object, name: object) -> Record:
    if not isinstance(name, str) or not re.fullmatch("[A-Z][a-z]{2,}", name):
        raise LayoutError(f"{name!r} is not an element's name")
    return checked_record(number, symbol, name)


def parse(text: str) -> Page:
    reader = _Reader()
    try:
        reader.feed(text)
        reader.close()
    except (AssertionError, NotImplementedError) as error:  # How html.parser rejects `<![x`.
        raise LayoutError(f"not HTML ({error})") from error
    if not reader.rows:
        raise LayoutError('no <table id="elements">')
    headings, *rows = ([cell.strip() for cell in row] for row in reader.rows)
    if headings != HEADINGS:
        raise LayoutError(f"the columns are {headings}, not {HEADINGS}")
    position = re.fullmatch(r"Page (\d{1,9}) of (\d{1,9})", reader.pager.strip())
    if not position:
        raise LayoutError('no <span id="pager"> that says "Page N of M"')
    return checked_page(int(position[1]), int(position[2]), [_row(cells) for cells in rows])


def _row(cells: list[str]) -> Record:
    if len(cells) != len(HEADINGS) or not re.fullmatch(r"\d{1,9}", cells[0]):
        raise LayoutError(f"the row {cells} does not fit the columns {HEADINGS}")
    return record(int(cells[0]), cells[1], cells[2])


SOURCE = Source(name="elements", extension="html", field="name", record=record, parse=parse)

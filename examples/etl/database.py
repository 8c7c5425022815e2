"""The format of `data/etl.db`: its tables and its checksum.

SQLite's integrity check reads structure only, so the file also carries a CRC-32 of itself. That
is kept in the header's `user_version`, because a second file couldn't be replaced atomically.
"""

import zlib

from etl.settings import DATA

PATH = DATA / "etl.db"

SCHEMA = """
CREATE TABLE elements (
    number INTEGER PRIMARY KEY,
    symbol TEXT NOT NULL UNIQUE,
    name TEXT,
    mass REAL
);
CREATE TABLE sources (
    name TEXT PRIMARY KEY,
    records INTEGER NOT NULL,
    sha256 TEXT NOT NULL
);
"""

_USER_VERSION = slice(60, 64)


def with_checksum(content: bytes) -> bytes:
    before, after = content[: _USER_VERSION.start], content[_USER_VERSION.stop :]
    return before + zlib.crc32(before + after).to_bytes(4, "big") + after

"""Everything that is read from the environment, validated."""

from __future__ import annotations

import os
import re
import uuid
from dataclasses import dataclass
from pathlib import Path

from etl.errors import EtlError

DATA = Path("data")


def source_url() -> str:
    bundled = Path(__file__).resolve().with_name("sources")
    url = os.environ.get("ETL_SOURCE_URL") or bundled.as_uri()
    if not url.lower().startswith(("http://", "https://", "file:")):
        raise EtlError(f"ETL_SOURCE_URL must be an http, https or file URL, not {url!r}")
    return url.rstrip("/")


def timeout_seconds() -> int:
    return _integer("ETL_TIMEOUT", default=10, allowed=range(1, 3601))


@dataclass(frozen=True)
class Seat:
    """This worker's place among the copies that the runner started."""

    run_id: str
    index: int
    workers: int


def seat() -> Seat:
    workers = _integer("PIPELINE_WORKERS", default=1, allowed=range(1, 10_000))
    index = _integer("PIPELINE_WORKER", default=0, allowed=range(workers))
    # Only a lone worker may invent an id: several must agree on one folder.
    run_id = os.environ.get("PIPELINE_RUN_ID") or (uuid.uuid4().hex if workers == 1 else "")
    if not re.fullmatch(r"\w[^/]*", run_id):
        raise EtlError(f"PIPELINE_RUN_ID must be usable as a folder name, not {run_id!r}")
    return Seat(run_id, index, workers)


def _integer(name: str, default: int, allowed: range) -> int:
    text = os.environ.get(name) or str(default)
    if not re.fullmatch(r"\d{1,9}", text) or int(text) not in allowed:
        raise EtlError(f"{name} must be an integer in {allowed[0]}..{allowed[-1]}, not {text!r}")
    return int(text)

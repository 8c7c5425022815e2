"""Writes that leave the old file or the new one, whenever the process is killed."""

import os
from pathlib import Path


def write(target: Path, content: bytes, *, draft: Path) -> None:
    """Replace `target` by way of `draft`: a path on its file system that nobody else writes."""
    try:
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        target.parent.mkdir(parents=True, exist_ok=True)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)

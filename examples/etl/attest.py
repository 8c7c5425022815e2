"""Keeps a worker from running without the health check, the lock and the watchdog."""

import os
import subprocess

from etl.errors import RefusedError


def require_scrape_task(source: str) -> None:
    """Refuse unless the runner confirms that this process descends from a live `scrape`."""
    command = [os.environ.get("PIPELINE_BIN", "pipeline"), "--attest", "scrape"]
    try:
        answer = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    except OSError as error:
        reason = f"cannot start `{command[0]}` to ask ({error.strerror})"
    else:
        if answer.returncode == 0:
            return
        reason = "it did not start this one"
    raise RefusedError(
        f"refused: workers run only under the watchdog, and {reason}; "
        f"run `pipeline scrape {source}`"
    )

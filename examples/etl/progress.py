"""Progress lines. The watchdog takes silence for a hang, so none may wait in a buffer."""

import sys


def say(line: str) -> None:
    # Not print(), whose separate newline lets concurrent workers interleave when unbuffered.
    sys.stdout.write(f"{line}\n")
    sys.stdout.flush()

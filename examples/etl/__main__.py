"""The command line: arguments in, exit code out."""

import argparse
import signal
import sys

from etl import consolidate, health, verify, worker
from etl.adapters import SOURCES
from etl.errors import EtlError


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(
        prog="python3 -m etl",
        description="Periodic-table ETL. Run it through its tasks: see `pipeline help`.",
    )
    commands = top.add_subparsers(dest="command", required=True)
    commands.add_parser("health", help="fetch and parse the first page of each source")
    scrape = commands.add_parser("worker", help="fetch a share of one source's pages")
    scrape.add_argument("source", choices=SOURCES)
    commands.add_parser("consolidate", help="join the scraped sources into data/etl.db")
    commands.add_parser("verify", help="check data/etl.db without changing it")
    return top


def main() -> int:
    args = parser().parse_args()
    try:
        if args.command == "health":
            health.run()
        elif args.command == "worker":
            worker.run(SOURCES[args.source])
        elif args.command == "consolidate":
            consolidate.run()
        else:
            verify.run()
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except (EtlError, OSError) as error:
        # One line in one write, so that concurrent workers don't interleave.
        sys.stderr.write(f"etl {args.command}: {' '.join(str(error).split())}\n")
        return error.exit_code if isinstance(error, EtlError) else 1
    return 0


if __name__ == "__main__":
    sys.exit(main())

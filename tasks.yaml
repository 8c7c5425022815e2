version: 1
description: Periodic-table ETL

env: {PYTHONPATH: examples, PYTHONDONTWRITEBYTECODE: 1}
pass_env: [ETL_*]

tasks:
  scrape:
    description: Scrape one source under the watchdog
    args:
      source: {choices: [elements, masses]}
    pre: [health]
    lock: data
    grants: {write: [/data/]}
    pinned: [/examples/etl/]
    run: python3 -m etl worker "$source"
    workers: 4
    retry: {attempts: 3, delay: 1s}
    stall: 1m
    timeout: 30m
    hint: The earlier data is untouched. If the source is down or has changed, tell the owner; do not scrape by hand.

  consolidate:
    description: Merge the scraped sources into the database
    requires:
      - {succeeded: scrape, within: 24h}
      - {file: data/raw/*.jsonl, hint: Scrape a source first.}
    lock: data
    grants: {write: [/data/]}
    pinned: [/examples/etl/]
    run: python3 -m etl consolidate
    post: [verify]

  verify:
    description: Check the database's integrity
    effect: read
    run: python3 -m etl verify
    hint: Rebuild the database with `pipeline consolidate`; do not repair it by hand.

  health:
    description: Check that every source's adapter still works
    effect: read
    run: python3 -m etl health
    timeout: 30s
    hint: A source is down or changed its layout. Fix its adapter or tell the owner; do not scrape by hand.

guard:
  inline_code: deny
  secrets: [.env, .env.*, "!.env.example", "*.pem"]
  protected: [/data/]
  commands:
    - deny: python3 -m etl worker
      use: scrape
      reason: Workers need the watchdog.
      examples: {match: ["uv run python3 -m etl worker masses"], pass: ["python3 -m etl --help"]}
    - {deny: python3 -m etl consolidate, use: consolidate, reason: It needs fresh data and the lock.}
    - {deny: sqlite3, use: verify}

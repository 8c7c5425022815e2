"""A small ETL over the periodic table, run through the tasks in `tasks.yaml`."""

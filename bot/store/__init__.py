"""The boundary to the database: tables, migrations, counters, jobs, concurrency and backups."""

"""The boundary to the database: tables, migrations, counters, ordering and backups."""

"""Mirror a folder of documents into the index: folder -> readers -> blocks -> passages -> sync."""

from ingest.report import IngestReport, Problem
from ingest.sync import ingest_folder
from ingest.watch import watch_folder

__all__ = ["IngestReport", "Problem", "ingest_folder", "watch_folder"]

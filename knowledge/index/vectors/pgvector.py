"""PostgreSQL with pgvector: a table with an HNSW index."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import sqlalchemy as sql
from sqlalchemy.exc import SQLAlchemyError

from knowledge.base.dialects.postgres import NOT_PERMITTED, Postgres
from knowledge.base.errors import StoreError, first_line
from knowledge.base.settings import KnowledgeSettings
from knowledge.encoders.runtime import Vectors

MIN_EF_SEARCH = 100  # Chroma's default for the number of candidates that an HNSW search keeps.
MAX_EF_SEARCH = 1000  # pgvector's limit.
MAX_INDEXED_DIMENSIONS = {"vector": 2000, "halfvec": 4000}  # Longer vectors are scanned without an index.
WRITE_TIMEOUT_S = 86_400  # building a large index is one statement


class Pgvector:
    def __init__(self, settings: KnowledgeSettings, name: str) -> None:
        self._timeout = settings.vector_timeout
        self._server = Postgres(settings.vector_url.get_secret_value(), "SUPPORTBOT_VECTOR_URL")
        self._table = self._server.engine.dialect.identifier_preparer.quote_identifier(name)

    def count(self) -> int:
        with self._using(self._timeout) as connection:
            return self._exists(connection) and connection.scalar(sql.text(f"SELECT count(*) FROM {self._table}"))

    def ids(self) -> set[int]:
        with self._using() as connection:
            if not self._exists(connection):
                return set()
            return set(connection.scalars(sql.text(f"SELECT id FROM {self._table}")))

    def add(self, vectors: Mapping[int, Vectors]) -> None:
        if not vectors:
            return
        dimensions = len(next(iter(vectors.values())))
        column_type = "vector" if dimensions <= MAX_INDEXED_DIMENSIONS["vector"] else "halfvec"
        with self._using() as connection:
            if is_new := not self._exists(connection):
                connection.exec_driver_sql("CREATE EXTENSION IF NOT EXISTS vector")
                connection.exec_driver_sql(
                    f"CREATE TABLE {self._table} (id bigint PRIMARY KEY, vector {column_type}({dimensions}))"
                )
            upsert = f"INSERT INTO {self._table} VALUES (:id, :vector) ON CONFLICT (id) DO UPDATE SET vector = :vector"
            connection.execute(
                sql.text(upsert), [{"id": key, "vector": str(vector.tolist())} for key, vector in vectors.items()]
            )
            if (
                is_new and dimensions <= MAX_INDEXED_DIMENSIONS[column_type]
            ):  # Indexing is far quicker after the insert.
                connection.exec_driver_sql(
                    f"CREATE INDEX ON {self._table} USING hnsw (vector {column_type}_cosine_ops)"
                )

    def remove(self, ids: Sequence[int]) -> None:
        if ids:
            with self._using() as connection:
                connection.execute(sql.text(f"DELETE FROM {self._table} WHERE id = ANY(:ids)"), {"ids": list(ids)})

    def nearest(self, vector: Vectors, count: int) -> list[int]:
        ef_search = min(max(MIN_EF_SEARCH, 2 * count), MAX_EF_SEARCH)
        query = sql.text(f"SELECT id FROM {self._table} ORDER BY vector <=> :vector LIMIT :count")
        with self._using(self._timeout) as connection:
            connection.exec_driver_sql(f"SET LOCAL statement_timeout = {round(1000 * self._timeout)}")
            connection.exec_driver_sql(f"SET LOCAL hnsw.ef_search = {ef_search}")
            return list(connection.scalars(query, {"vector": str(vector.tolist()), "count": count}))

    def drop(self) -> None:
        with self._using() as connection:
            connection.exec_driver_sql(f"DROP TABLE IF EXISTS {self._table}")

    def close(self) -> None:
        self._server.close()

    def _exists(self, connection: sql.Connection) -> bool:
        return connection.scalar(sql.select(sql.func.to_regclass(self._table))) is not None

    @contextmanager
    def _using(self, timeout: float = WRITE_TIMEOUT_S) -> Iterator[sql.Connection]:
        try:
            with self._server.engine.begin() as connection:
                self._server.set_timeout(connection, timeout)
                yield connection
        except SQLAlchemyError as error:
            cause = getattr(error, "orig", error)
            explanation = f"{first_line(cause)}. Check that the server is up, and SUPPORTBOT_VECTOR_URL."
            if "extension" in str(cause):
                explanation = f"{first_line(cause)}. As a superuser, in that database, run: CREATE EXTENSION vector;"
            elif getattr(cause, "sqlstate", None) == NOT_PERMITTED:
                explanation = self._server.explanation(cause)
            raise StoreError(f"Can't use pgvector: {explanation}") from error

"""MySQL and MariaDB, through PyMySQL. A custom SQLAlchemy dialect adapts the shared table definitions to them."""

import ssl
from collections.abc import Mapping
from typing import Any

import sqlalchemy as sql
from sqlalchemy.dialects import mysql, registry
from sqlalchemy.dialects.mysql.base import MySQLDDLCompiler, MySQLTypeCompiler
from sqlalchemy.dialects.mysql.pymysql import MySQLDialect_pymysql
from sqlalchemy.exc import DBAPIError
from sqlalchemy.exc import TimeoutError as PoolTimeout

from knowledge.base.dialects import Dialect, digest
from knowledge.base.dialects.server import CONNECT_TIMEOUT_S, Server, parse_url
from knowledge.base.errors import SettingsError, first_line, needing
from knowledge.base.settings import KnowledgeSettings

with needing("MySQL", "mysql"):
    import pymysql

# An index key holds 768 characters. Ids are limited so that two fit in a key; longer texts are indexed by a prefix.
ID_COLUMNS, ID_TYPE = ("subject", "session", "organisation"), "VARCHAR(300)"
KEY_PREFIX_CHARACTERS = {"path": 768, "question": 768}
TABLE_COMMENT = "supportbot"  # Marks the tables that the bot created.
IS_OUR_TABLE = """SELECT 1 FROM information_schema.tables
    WHERE table_schema = DATABASE() AND table_name = %s AND table_comment = %s"""
TABLE_EXISTS, COLUMN_EXISTS, INDEX_EXISTS, DEADLOCK = 1050, 1060, 1061, 1213
ADVISORY_LOCK_TIMEOUT_S = 60
ADVICE = {
    **dict.fromkeys([1044, 1142], "Check that it exists, and grant the user all privileges on it."),
    1045: "Check the user and the password in SUPPORTBOT_DATABASE_URL.",
    1049: "Create it, or correct its name in SUPPORTBOT_DATABASE_URL.",
    TABLE_EXISTS: "That table is not the bot's. Give the bot a database of its own.",
    **dict.fromkeys([1153, 2006], "Check that the server is up, and for a large upload its max_allowed_packet."),
}
SSL_MODES = ("disabled", "preferred", "required", "verify_ca", "verify_identity")


class _TypeCompiler(MySQLTypeCompiler):
    def visit_string(self, type_: Any, **options: Any) -> str:
        return f"VARCHAR({type_.length or 255})"

    def visit_text(self, type_: Any, **options: Any) -> str:
        return ID_TYPE if getattr(options.get("type_expression"), "name", None) in ID_COLUMNS else "LONGTEXT"

    def visit_JSON(self, type_: Any, **options: Any) -> str:
        return "LONGTEXT"  # MySQL's own type would reorder the keys

    def visit_large_binary(self, type_: Any, **options: Any) -> str:
        return "LONGBLOB"

    def visit_datetime(self, type_: Any, **options: Any) -> str:
        return "DATETIME(6)"


class _DdlCompiler(MySQLDDLCompiler):
    def post_create_table(self, table: sql.Table) -> str:
        # The usual collations would make one customer of "Ken", "ken" and "ken ".
        collation = "utf8mb4_nopad_bin" if self.dialect.is_mariadb else "utf8mb4_0900_bin"
        return f" ENGINE=InnoDB ROW_FORMAT=DYNAMIC CHARSET=utf8mb4 COLLATE={collation} COMMENT='{TABLE_COMMENT}'"

    def visit_primary_key_constraint(self, constraint: Any, **options: Any) -> str:
        return f"PRIMARY KEY ({self._key(constraint)})"

    def visit_create_index(self, create: Any, **options: Any) -> str:  # type: ignore[override]
        index, quote = create.element, self.preparer.quote
        kind = "UNIQUE INDEX" if index.unique else "INDEX"
        return f"CREATE {kind} {quote(index.name)} ON {quote(index.table.name)} ({self._key(index)})"

    def _key(self, key: Any) -> str:
        lengths = {name: f"({length})" for name, length in KEY_PREFIX_CHARACTERS.items()}
        return ", ".join(self.preparer.quote(column.name) + lengths.get(column.name, "") for column in key.columns)


class MySqlDialect(MySQLDialect_pymysql):
    """Registered under its own name, so that the host application's MySQL engines are not affected."""

    supports_statement_cache = True
    type_compiler_cls, ddl_compiler = _TypeCompiler, _DdlCompiler

    def do_execute(self, cursor: Any, statement: str, parameters: Any, context: Any = None) -> None:
        """MySQL can't roll back DDL, so let an interrupted migration skip what it has already created."""
        try:
            cursor.execute(statement, parameters)
        except pymysql.OperationalError as error:
            is_our_table = error.args[0] == TABLE_EXISTS and cursor.execute(
                IS_OUR_TABLE, (statement.split()[2].strip("`"), TABLE_COMMENT)
            )
            if not is_our_table and error.args[0] not in (COLUMN_EXISTS, INDEX_EXISTS):
                raise


registry.register("mysql.supportbot", __name__, "MySqlDialect")


class MySql(Server):
    begin_snapshot = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY"

    def __init__(self, address: str) -> None:
        url = parse_url(address, "SUPPORTBOT_DATABASE_URL", "mysql")
        if not url.database:
            raise SettingsError("End SUPPORTBOT_DATABASE_URL with the database's name, as in mysql://HOST/DATABASE.")
        timeouts = dict.fromkeys(["connect_timeout", "read_timeout", "write_timeout"], CONNECT_TIMEOUT_S)
        # In TRADITIONAL mode, MySQL rejects a value that is too long instead of truncating it.
        options = timeouts | _options_in(url) | {"sql_mode": "TRADITIONAL"}
        url = url.set(drivername="mysql+supportbot", query={"charset": "utf8mb4"})
        super().__init__(url, connect_args=options, isolation_level="READ COMMITTED")

    def explanation(self, error: BaseException) -> str:
        if isinstance(error, pymysql.Error) and len(error.args) == 2:
            return f"{first_line(Exception(error.args[1]))}. {ADVICE.get(error.args[0], self.advice)}"
        return super().explanation(error)

    def take_advisory_lock(self, connection: sql.Connection, name: str) -> None:
        connection.info["has_advisory_locks"] = True
        if not connection.scalar(sql.select(sql.func.get_lock(self._key(name), ADVISORY_LOCK_TIMEOUT_S))):
            raise PoolTimeout("another transaction holds what this one needs")

    def release_advisory_locks(self, connection: sql.Connection) -> None:
        if not connection.invalidated and connection.info.pop("has_advisory_locks", False):
            connection.execute(sql.select(sql.func.release_all_locks()))

    def is_transient(self, error: DBAPIError) -> bool:
        return super().is_transient(error) or (error.orig is not None and error.orig.args[:1] == (DEADLOCK,))

    def insert(self, table: sql.Table, or_update: Mapping[str, Any] | None) -> sql.Insert:
        insert = mysql.insert(table)
        return insert.on_duplicate_key_update(dict(or_update)) if or_update else insert.prefix_with("IGNORE")

    def _set_socket_timeout(self, driver_connection: Any, seconds: float) -> None:
        driver_connection._read_timeout = driver_connection._write_timeout = seconds

    def _lock_and_unlock(self, name: str) -> tuple[sql.Executable, sql.Executable]:
        return sql.select(sql.func.get_lock(self._key(name), 0)), sql.select(sql.func.release_lock(self._key(name)))

    def _key(self, name: str) -> str:
        """Include the database's name in a lock's key, because MySQL's locks are server-wide."""
        return digest(f"{self.engine.url.database} {name}").hex()


def _options_in(url: sql.URL) -> dict[str, Any]:
    """Turn the URL's options into PyMySQL's. They are named as in MySQL's own client, as hosts hand them out."""
    url_options = {name.replace("_", "-"): values[-1] for name, values in url.normalized_query.items()}
    mode = url_options.get("ssl-mode", "verify_ca" if "ssl-ca" in url_options else "preferred").lower()
    if (
        url_options.keys() - {"ssl-mode", "ssl-ca", "ssl-cert", "ssl-key", "unix-socket", "charset"}
        or mode not in SSL_MODES
    ):
        raise SettingsError(
            f"For MySQL, SUPPORTBOT_DATABASE_URL takes the options ssl-mode ({', '.join(SSL_MODES)}), "
            "ssl-ca, ssl-cert, ssl-key and unix-socket. Leave out any other."
        )
    options = {"unix_socket": url_options.get("unix-socket"), "ssl_disabled": mode == "disabled"}
    if mode == "disabled" or (mode == "preferred" and "ssl-cert" not in url_options):
        return options
    try:
        context = ssl.create_default_context(cafile=url_options.get("ssl-ca"))
        if "ssl-cert" in url_options:
            context.load_cert_chain(url_options["ssl-cert"], url_options.get("ssl-key"))
    except OSError as error:
        raise SettingsError(
            f"Can't read a certificate: {first_line(error)}. "
            "Check ssl-ca, ssl-cert and ssl-key in SUPPORTBOT_DATABASE_URL."
        ) from error
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # MySQL's self-generated certificates fail the strict checks.
    context.check_hostname = mode == "verify_identity"
    context.verify_mode = ssl.CERT_REQUIRED if mode.startswith("verify") else ssl.CERT_NONE
    return options | {"ssl": context}


def connect(settings: KnowledgeSettings) -> Dialect:
    return MySql(settings.database_url.get_secret_value())

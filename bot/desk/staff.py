"""Who may use the console, their sign-ins, and the record of what they did."""

import hashlib
import secrets
import uuid
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache
from typing import Literal, get_args

import sqlalchemy as sql
from argon2 import PasswordHasher
from argon2.exceptions import VerificationError
from pydantic import SecretStr

from bot.store.tables import actions, sign_ins, staff, tickets
from knowledge.base.database import Database, now
from knowledge.base.errors import InputError, NotFoundError
from knowledge.base.text import storable

Role = Literal["admin", "agent"]

SIGN_IN_LIFETIME = timedelta(hours=12)
MAX_NAME_CHARACTERS = 60
PASSWORD_LENGTHS = range(10, 1001)


@dataclass(frozen=True)
class Member:
    name: str
    role: Role
    has_account: bool = True
    is_locked: bool = False  # A restore locks every account, until an admin unlocks it.


TOKEN_HOLDER = Member("Admin token", "admin", has_account=False)


@dataclass(frozen=True)
class Action:
    time: datetime
    author: str
    action: str


def checked_name(name: str) -> str:
    """Return a staff member's name on one line, since it is shown to customers and goes in a mail's subject."""
    if not 0 < len(name := " ".join(storable(name).split())) <= MAX_NAME_CHARACTERS:
        raise InputError(f"Give a name of 1 to {MAX_NAME_CHARACTERS} characters.")
    return name


@dataclass(frozen=True)
class Staff:
    database: Database
    admin_token: SecretStr | None

    def members(self) -> list[Member]:
        rows = self.database.rows(sql.select(staff).order_by(staff.c.id))
        return [Member(row.name, row.role, is_locked=row.is_locked) for row in rows]

    def can_sign_in(self) -> bool:
        return bool(self.admin_token or self.database.rows(sql.select(staff.c.id).where(~staff.c.is_locked).limit(1)))

    def add(self, name: str, password: str, role: Role) -> Member:
        member = Member(checked_name(name), _checked_role(role))
        row = {"id": id_of(name), "name": member.name, "role": role, "password": _hashed(password), "time": now()}
        with self.database.write(about="staff") as connection:
            if id_of(name) in (id_of(other.name) for other in [*self.members(), TOKEN_HOLDER]):
                raise InputError(f"The name {member.name} is taken. Choose another, such as with an initial.")
            connection.execute(staff.insert(), row)
        return member

    def set_role(self, name: str, role: Role) -> None:
        self._change(name, staff.update().values(role=_checked_role(role)))

    def set_password(self, name: str, password: str) -> None:
        """Set a password. That ends the member's sign-ins, since each is bound to the old password's hash."""
        self._change(name, staff.update().values(password=_hashed(password)))

    def unlock(self, name: str) -> None:
        self._change(name, staff.update().values(is_locked=False))

    def remove(self, name: str) -> None:
        """Their tickets go back to the queue, and the bot speaks in them again."""
        with self.database.write() as connection:
            for theirs in (member.name for member in self.members() if id_of(member.name) == id_of(name)):
                is_theirs = (tickets.c.holder == theirs) | (tickets.c.assignee == theirs)
                released = {"holder": None, "assignee": None, "version": tickets.c.version + 1}
                waiting = sql.func.coalesce(tickets.c.waiting, sql.literal(now(), tickets.c.waiting.type))
                connection.execute(
                    tickets.update().where(is_theirs, tickets.c.closed.is_(None)).values(**released, waiting=waiting)
                )
            self._change(name, staff.delete())

    def invite(self) -> str:
        """Return a token with which the first admin can be made, for as long as nobody can sign in."""
        token = secrets.token_urlsafe(32)
        self.database.change(sign_ins.insert().values(digest=_invitation(token), member=None, time=now()))
        return token

    def is_invited(self, token: str) -> bool:
        alive = (sign_ins.c.digest == _invitation(token)) & (sign_ins.c.time > now() - SIGN_IN_LIFETIME)
        return not self.can_sign_in() and bool(self.database.rows(sql.select(sign_ins).where(alive)))

    def add_first_admin(self, token: str, name: str, password: str) -> Member:
        with self.database.write(about="staff") as connection:
            if not self.is_invited(token):
                raise NotFoundError("This link has been used, or has expired.")
            connection.execute(sign_ins.delete())
            connection.execute(staff.delete().filter_by(id=id_of(name)))  # After a restore, it may be there and locked.
            return self.add(name, password, "admin")

    def knows(self, name: str, password: str) -> bool:
        """Whether the password is right. An unknown name takes as long to refuse as a wrong password."""
        password_hash = self._credential(id_of(name))
        with suppress(VerificationError):
            return PasswordHasher().verify(password_hash or _decoy(), password.encode(errors="replace")) and bool(
                password_hash
            )
        return False

    def sign_in(self, name: str | None) -> str:
        """Start a sign-in and return its cookie. A `name` of None stands for the admin token."""
        cookie, member = secrets.token_urlsafe(32), name and id_of(name)
        with self.database.write() as connection:
            connection.execute(sign_ins.delete().where(sign_ins.c.time < now() - SIGN_IN_LIFETIME))
            connection.execute(sign_ins.insert().values(digest=self._digest(cookie, member), member=member, time=now()))
        return f"{(member or '').encode().hex()}.{cookie}"

    def signed_in(self, cookie: str) -> Member | None:
        alive = sql.select(staff).select_from(sign_ins.outerjoin(staff, staff.c.id == sign_ins.c.member))
        rows = self.database.rows(alive.where(self._of(cookie), sign_ins.c.time > now() - SIGN_IN_LIFETIME))
        return next((Member(row.name, row.role) if row.name else TOKEN_HOLDER for row in rows), None)

    def sign_out(self, cookie: str) -> None:
        self.database.change(sign_ins.delete().where(self._of(cookie)))

    def record(self, author: str, action: str) -> None:
        self.database.change(actions.insert().values(id=uuid.uuid4().hex, time=now(), author=author, action=action))

    def activity(self, limit: int, offset: int = 0) -> list[Action]:
        query = sql.select(*actions.c["time", "author", "action"]).order_by(actions.c.time.desc())
        return [Action(*row) for row in self.database.rows(query.limit(limit).offset(offset))]

    def _of(self, cookie: str) -> sql.ColumnElement[bool]:
        member, _, secret = cookie.partition(".")
        with suppress(ValueError):
            return sign_ins.c.digest == self._digest(secret, storable(bytes.fromhex(member).decode()) or None)
        return sql.false()

    def _digest(self, secret: str, member: str | None) -> str:
        """Hash the cookie with the credential, so that a sign-in ends when the credential changes or is removed."""
        credential = self._credential(member) if member else self.admin_token and self.admin_token.get_secret_value()
        return hashlib.sha256(repr((secret, member, credential)).encode()).hexdigest()

    def _credential(self, member: str) -> str | None:
        return next((row[0] for row in self.database.rows(sql.select(staff.c.password).filter_by(id=member))), None)

    def _change(self, name: str, statement: sql.Update | sql.Delete) -> None:
        if not self.database.change(statement.where(staff.c.id == id_of(name))):
            raise NotFoundError(f"Nobody on the staff is called {storable(name)}.")


def id_of(name: str) -> str:
    return " ".join(storable(name).casefold().split())


def _invitation(token: str) -> str:
    return hashlib.sha256(ascii(("invitation", token)).encode()).hexdigest()


def _checked_role(role: Role) -> Role:
    if role not in get_args(Role):
        raise InputError("A role is admin or agent.")
    return role


def _hashed(password: str) -> str:
    if len(password) not in PASSWORD_LENGTHS:
        raise InputError(f"A password needs {PASSWORD_LENGTHS[0]} to {PASSWORD_LENGTHS[-1]:,} characters.")
    return PasswordHasher().hash(password.encode(errors="replace"))


@cache
def _decoy() -> str:
    return _hashed(secrets.token_hex())

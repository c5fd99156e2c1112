"""Who is calling. A backend names any user; a browser is only ever who its token says."""

import hashlib
import hmac
import secrets
from dataclasses import dataclass, field
from datetime import timedelta
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import Annotated, Any

import jwt
import sqlalchemy as sql
from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from pydantic import SecretStr

from bot.services import Services
from bot.settings import Settings
from bot.store.subjects import checked_id, subject_of
from bot.store.tables import visits
from bot.web.dependencies import ThisSite
from knowledge.base.database import now
from knowledge.base.errors import InputError

VISIT_PREFIX = "visit_"
VISIT_LIFETIME = timedelta(days=30)
CLOCK_SKEW_S = 10

Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]


@dataclass(frozen=True)
class Caller:
    address: str
    is_backend: bool = False
    user: str | None = None  # of a signed token
    visit: str | None = None  # the session of an anonymous token
    claims: dict[str, Any] = field(default_factory=dict)

    def user_and_session(self, user: str | None, session: str | None) -> tuple[str | None, str | None]:
        """Return the user and the session that the request may act on, given those that it names."""
        if self.is_backend:
            return user, session
        if user is not None or (self.visit and session is not None):
            raise HTTPException(403, "Only a backend, with the API key, may name that. The token says who you are.")
        return self.user, self.visit or session

    def subject(self, user: str | None, session: str | None = None) -> str:
        user, session = self.user_and_session(user, session)
        if user is None and session is None:
            raise InputError("Name a user or, for an anonymous visitor, a session.")
        return subject_of(user, session or "")


def start_visit(services: Services, address: str) -> str:
    services.counters.limit("new sessions", address, services.settings.sessions_per_hour, "hour")
    token = VISIT_PREFIX + secrets.token_urlsafe(32)
    with services.database.write() as connection:
        connection.execute(visits.delete().where(visits.c.time < now() - VISIT_LIFETIME))
        connection.execute(visits.insert().values(digest=_digest(token), time=now()))
    return token


def end_visit(services: Services, token: str) -> bool:
    """End an anonymous session, and return whether it existed."""
    return bool(services.database.change(visits.delete().where(visits.c.digest == _digest(token))))


def session_of(token: str) -> str:
    return f"web-{_digest(token)}"


def client_address(request: Request, settings: Settings) -> str:
    """Return the nearest hop that is not a trusted proxy. Earlier hops in X-Forwarded-For can be forged."""
    forwarded = ",".join(request.headers.getlist("x-forwarded-for")).split(",")
    address: IPv4Address | IPv6Address | None = None
    for hop in [request.client.host if request.client else "", *reversed(forwarded)]:
        try:
            address = ip_address(hop.strip())
        except ValueError:
            break
        address = getattr(address, "ipv4_mapped", None) or address
        if not any(address in network for network in settings.trusted_proxies):
            break
    # An IPv6 subscriber has a whole /64 network, so that counts as one address.
    return str(ip_network((int(address), 64), strict=False) if address and int(address) >= 2**32 else address)


def is_secret(given: str, secret: SecretStr | None) -> bool:
    return bool(secret) and hmac.compare_digest(_digest(given), _digest(secret.get_secret_value() if secret else ""))


def _caller(request: Request, bearer: Bearer, site: ThisSite) -> Caller:
    settings, token = site.settings, bearer.credentials if bearer else ""
    address = client_address(request, settings)
    if is_secret(token, settings.api_key):
        return Caller(address, is_backend=True)
    if token.startswith(VISIT_PREFIX):
        issued = sql.select(visits).where(visits.c.digest == _digest(token), visits.c.time > now() - VISIT_LIFETIME)
        if site.services.database.rows(issued):
            return Caller(address, visit=session_of(token))
        raise _unauthorised("The session has ended. Start another with POST /v1/sessions.")
    if settings.jwt_secret and token.count(".") == 2:
        claims = _verified(token, settings.jwt_secret, settings.jwt_audience)
        return Caller(address, user=checked_id("user", claims["sub"]), claims=claims)
    raise _unauthorised("Send the API key (SUPPORTBOT_API_KEY), a signed token or a session's token as a Bearer token.")


def _backend(caller: Annotated[Caller, Depends(_caller)]) -> Caller:
    if not caller.is_backend:
        raise HTTPException(403, "This route is for backends, with the API key.")
    return caller


def _verified(token: str, secret: SecretStr, audience: str) -> dict[str, Any]:
    try:
        return jwt.decode(
            token,
            secret.get_secret_value(),
            algorithms=["HS256"],
            audience=audience,
            leeway=CLOCK_SKEW_S,
            options={"require": ["sub", "aud", "exp"]},
        )
    except jwt.InvalidTokenError as error:
        raise _unauthorised(f"The token is not valid: {error}.") from None


def _unauthorised(message: str) -> HTTPException:
    return HTTPException(401, message, {"WWW-Authenticate": "Bearer"})


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


AnyCaller = Annotated[Caller, Depends(_caller)]
Backend = Annotated[Caller, Depends(_backend)]

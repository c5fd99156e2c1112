"""The console's page for the LLM, the opening hours and the widget."""

import base64
from typing import Any
from urllib.parse import urlencode
from zoneinfo import available_timezones

from fastapi import APIRouter, Request, Response
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import FormData, UploadFile

from bot.attachments.store import accepted
from bot.desk.staff import Member
from bot.settings import WEEKDAYS, Settings, Shift
from bot.store.saved_settings import EDITABLE, KEY, SettingError
from bot.tracing import Span
from bot.web.admin.access import ADMINS_ONLY, Me
from bot.web.admin.rendering import page, redirect
from bot.web.dependencies import Site, ThisSite
from knowledge.base.errors import InputError, LLMError
from knowledge.base.text import storable

LISTS = ("support_hours", "allowed_origins", "widget_questions")  # Each is typed with an item on a line.
LOGO_PIXELS = 128 * 128
USUAL_COLOR = "#2f5bd7"
MAX_TESTS_PER_MINUTE = 10

router = APIRouter(prefix="/settings", dependencies=ADMINS_ONLY)


@router.get("")
def settings(request: Request, site: ThisSite, saved: str = "") -> Response:
    return _page(request, site, {}, saved=saved)


@router.post("")
async def save(request: Request, site: ThisSite, me: Me, part: str = "") -> Response:
    """Any Save button saves the whole page. `part` is the one to return to."""
    form = await request.form()
    logo = await upload.read() if isinstance(upload := form.get("logo"), UploadFile) else b""
    return await run_in_threadpool(_save, request, site, me, part, form, logo)


def _save(request: Request, site: Site, me: Member, part: str, form: FormData, logo: bytes) -> Response:
    changes, saved = _changes_in(form), site.services.saved_settings
    try:
        if logo:
            changes["widget_logo"] = _as_logo(logo, site.settings)
        if "test" in form:
            about_llm = {name: value for name, value in changes.items() if name in ("llm", KEY)}
            return _page(request, site, changes, tested=_test(site, me, saved.applied(about_llm)))
        _require_unchanged(form, changes, _values(site))
        before, after = saved.applied(), saved.applied(changes)
        if has_new_llm := after.llm and (after.llm, after.llm_api_key) != (before.llm, before.llm_api_key):
            _connect(site, after)
        saved.save(changes)
    except SettingError as error:  # What was typed stays in the form.
        return _page(request, site, changes, 400, faults={error.name: error})
    site.services.refresh()
    site.staff.record(me.name, "Changed the settings")
    if has_new_llm:
        try:
            _test(site, me, after)
        except SettingError as error:  # It stays saved, since the vendor may only be down.
            return _page(request, site, {}, faults={"llm": error}, is_unanswered=True)
    return redirect(request, f"/settings?{urlencode({'saved': storable(part)})}")


def _changes_in(form: FormData) -> dict[str, Any]:
    """Return only the fields that were edited, so that a colleague's later change to another is not undone."""
    texts = {name: storable(str(text)).replace("\r\n", "\n").strip() for name, text in form.items()}
    typed = {name: texts[name] for name in EDITABLE if name in texts and texts[name] != texts.get(f"was_{name}")}
    changes: dict[str, Any] = {
        name: [line.strip() for line in text.splitlines() if line.strip()] if name in LISTS else text
        for name, text in typed.items()
        if text or name != KEY  # The key's field is always empty, which keeps the key.
    }
    return changes | {name: "" for name in (KEY, "widget_logo") if f"remove_{name}" in form}


def _require_unchanged(form: FormData, changes: dict[str, Any], current: dict[str, str]) -> None:
    for name in changes.keys() & current.keys():
        if str(form.get(f"was_{name}", current[name])).split() != current[name].split():
            raise SettingError(name, f"a colleague has changed this to “{current[name]}”. Save again to replace that")


def _connect(site: Site, settings: Settings) -> Any:
    try:
        return site.services.connect(settings)
    except LLMError as error:
        raise SettingError("llm", str(error)) from error


def _test(site: Site, me: Member, settings: Settings) -> bool:
    site.services.counters.limit("tests of the LLM", me.name, MAX_TESTS_PER_MINUTE, "minute")
    if not (llm := _connect(site, settings)):
        raise SettingError("llm", "name a model to test")
    try:
        return bool(
            llm.complete("Reply with the word OK.", "Are you there?", 1000, site.services.budget.meter(), Span())
        )
    except LLMError as error:
        raise SettingError("llm", str(error)) from error


def _as_logo(data: bytes, settings: Settings) -> str:
    try:
        logo = accepted("logo", data, settings.upload_megabytes, LOGO_PIXELS)
    except InputError:
        logo = None
    if not (logo and logo.media_type.startswith("image/")):
        raise SettingError("widget_logo", "choose a PNG, JPEG, WebP or GIF picture")
    return f"data:{logo.media_type};base64,{base64.b64encode(logo.data).decode()}"


def _locked(site: Site) -> set[str]:
    locked = {name for name in EDITABLE if site.services.saved_settings.is_locked(name)}
    return locked | {"llm", KEY} if site.services.overrides.llm else locked


def _values(site: Site) -> dict[str, str]:
    """Return each setting as its field shows it now."""
    site.services.refresh()
    saved, locked = site.services.saved_settings.values(), _locked(site)
    values = {name: (name not in locked and saved.get(name)) or getattr(site.settings, name) for name in EDITABLE}
    values["widget_color"] = values["widget_color"] or USUAL_COLOR  # A colour's field can't be empty.
    return {name: _as_text(value) for name, value in values.items() if name != KEY}


def _page(request: Request, site: Site, typed: dict[str, Any], status: int = 200, **more: Any) -> Response:
    was, services, locked = _values(site), site.services, _locked(site)
    shown, in_force = was | {name: _as_text(value) for name, value in typed.items() if name != KEY}, site.settings
    details: dict[str, Any] = {
        "has_key": bool(in_force.llm_api_key),
        "llm": services.llm,
        "llm_fault": services.llm_fault,
    }
    details |= {"zones": sorted(available_timezones()), "has_own_server": bool(in_force.llm_base_url)}
    return page(
        request,
        "settings",
        status,
        shown=shown,
        was=was,
        locked=locked,
        **{"faults": {}, "saved": "", "tested": False, "is_unanswered": False} | details | more,
    )


def _as_text(value: object) -> str:
    if isinstance(value, Shift):
        days = dict.fromkeys(WEEKDAYS[day].title() for day in (value.days[0], value.days[-1]))
        return f"{'-'.join(days)} {value.start:%H:%M}-{value.end:%H:%M}"
    return "\n".join(map(_as_text, value)) if isinstance(value, list | tuple) else str(value or "")

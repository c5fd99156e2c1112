"""A website and a Zendesk Help Center on loopback, whose answers a test can change."""

import json
import threading
import time
import zlib
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qs, urlencode, urlsplit

HTML = {"Content-Type": "text/html; charset=utf-8"}


def page(title, text="", *links, head=""):
    menu = "".join(f'<a href="{link}">Menu entry</a>' for link in links)
    return f"<html><head>{head}</head><body><nav>{menu}</nav><main><h1>{title}</h1>{text}</main></body></html>"


def sitemap(*urls, kind="url"):
    root = "urlset" if kind == "url" else "sitemapindex"
    entries = "".join(f"<{kind}><loc>{url}</loc></{kind}>" for url in urls)
    return f'<?xml version="1.0"?><{root} xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">{entries}</{root}>'


class Server:
    """`answer(request)` gives a status, headers and a body. `log` has each request, with the `status` it got."""

    def __enter__(self):
        outer, self.log = self, []

        class Handler(BaseHTTPRequestHandler):
            protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

            def do_GET(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                request = SimpleNamespace(method=self.command, path=self.path, headers=self.headers, body=body)
                request.time = time.monotonic()
                request.status, headers, body = outer.answer(request)
                outer.log.append(request)
                body = body.encode() if isinstance(body, str) else body
                self.send_response(request.status)
                for name, value in (headers | {"Content-Length": len(body)}).items():
                    self.send_header(name, value)
                with suppress(OSError):  # a client may hang up on what it doesn't want
                    self.end_headers()
                    self.wfile.write(body)

            do_POST = do_GET

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.origin = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    @property
    def asked(self):
        return [request.path for request in self.log]


class Site(Server):
    """A page is HTML, a whole reply, a list of them to give in turn, or a function of the request."""

    def __init__(self, pages=None):
        self.pages = pages or {}

    def answer(self, request):
        found = self.pages.get(request.path) or self.pages.get(urlsplit(request.path).path) or self.pages.get("*", 404)
        if isinstance(found, list):
            found = found.pop(0) if len(found) > 1 else found[0]
        found = found(request) if callable(found) else found
        if isinstance(found, int):
            return found, HTML, page("Sorry", "<p>This is an error page.</p>")
        if isinstance(found, tuple):
            return found
        tag = f'"{zlib.crc32(found.encode())}"'
        return (304, {}, "") if request.headers.get("If-None-Match") == tag else (200, HTML | {"ETag": tag}, found)


class Zendesk(Server):
    """As its API reference has it: cursors or offsets, lists by locale, and more for those who sign in."""

    def __init__(self):
        self.locales, self.articles, self.faults, self.tokens = ["en-us", "zh-tw", "de"], [], [], set()
        self.segments = [{"id": 7, "name": "Agents and admins", "user_type": "staff"}]
        self.segments += [{"id": 8, "name": "Partners", "user_type": "signed_in_users"}]
        self.categories = [{"id": 1, "name": "Riding"}]
        self.sections = [
            {"id": 10, "name": "Fees", "category_id": 1, "parent_section_id": None},
            {"id": 11, "name": "Late/lost", "category_id": 1, "parent_section_id": 10},
        ]

    def add(self, number, title, body, locale="en-us", **fields):
        url = f"https://help.example.com/hc/{locale}/articles/{number}"
        usual = {"draft": False, "user_segment_id": None, "user_segment_ids": [], "section_id": 10, "html_url": url}
        self.articles.append(usual | {"id": number, "title": title, "body": body, "locale": locale} | fields)
        return self.articles[-1]

    def answer(self, request):
        fault = self.faults.pop(0) if self.faults else None
        status, body, *headers = (fault() if callable(fault) else fault) or self._answer(request)
        return status, {"Content-Type": "application/json"} | dict(*headers), json.dumps(body)

    def _answer(self, request):
        if request.path == "/oauth/tokens":
            grant = {"grant_type": "client_credentials", "client_id": "bot", "client_secret": "s3cret-of-zendesk"}
            if json.loads(request.body) != grant | {"scope": "hc:read"}:
                return 401, {"error": "invalid_client"}
            self.tokens.add(token := f"token-{len(self.log)}")
            return 200, {"access_token": token, "token_type": "bearer", "expires_in": 1800}
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if token and token not in self.tokens:
            return 401, {"error": "invalid_token"}
        url = urlsplit(request.path)
        match url.path.removeprefix("/api/v2/help_center/").split("/"):
            case ["locales"]:
                return 200, {"locales": self.locales, "default_locale": self.locales[0]}
            case ["user_segments"] if token:
                return 200, {"user_segments": self.segments}
            case [locale, "articles" | "sections" | "categories" as kind] if locale in self.locales:
                records = [one for one in getattr(self, kind) if one.get("locale", locale) == locale]
                hidden = ("draft", "user_segment_id", "user_segment_ids")
                return 200, self._paged(kind, [one for one in records if token or not any(map(one.get, hidden))], url)
        return 404, {"error": "InvalidEndpoint", "description": "Not found"}

    def _paged(self, kind, records, url):
        query = {name: value for name, (value,) in parse_qs(url.query).items()}
        if "page[size]" not in query:
            return {kind: records[:30], "page": 1, "per_page": 30, "count": len(records)}
        start = int(query.get("page[after]", "c=0").removeprefix("c="))
        end = start + min(100, int(query["page[size]"]))
        following = f"{self.origin}{url.path}?{urlencode(query | {'page[after]': f'c={end}'})}"
        meta = {"has_more": end < len(records), "after_cursor": f"c={end}"}
        return {kind: records[start:end], "meta": meta, "links": {"next": following}}

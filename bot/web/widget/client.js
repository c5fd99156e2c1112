const TIMEOUT_MS = 45_000; // A request that is silent for this long has failed.
const UPLOAD_TIMEOUT_MS = 300_000;
const IDLE_MS = 3_600_000; // After this, whoever signs in may not be the visitor who was typing.
const ANONYMOUS = "anonymous";

// What this browser keeps for one identity. It is read anew each time, since another tab may have changed it.
class BrowserStore {
  #held = {}; // for a browser whose storage is off

  constructor(server, identity) {
    this.key = `supportbot ${server} ${identity}`;
  }

  static #read(key) {
    return attempt(() => JSON.parse(localStorage.getItem(key)) ?? {});
  }

  get kept() {
    return BrowserStore.#read(this.key) ?? this.#held;
  }

  keep(changes) {
    this.#held = { ...this.kept, ...changes };
    if (changes.typed) this.#held.chat ??= randomId(); // A tab notes which chat it was typed in.
    attempt(() => localStorage.setItem(this.key, JSON.stringify(this.#held)));
    if (changes.typed) attempt(() => sessionStorage.setItem(this.key, this.#held.chat));
  }

  clear() {
    this.#held = {};
    attempt(() => (localStorage.removeItem(this.key), sessionStorage.removeItem(this.key)));
  }
}

// One customer's side of the API. A new identity gets a new Client, and nothing of the old one.
class Client {
  #aborter = new AbortController();

  constructor(server, signedToken, identity = identityOf(signedToken)) {
    this.server = server;
    this.signedToken = signedToken;
    this.identity = identity;
    this.store = new BrowserStore(server, this.identity);
  }

  get isAbandoned() {
    return this.#aborter.signal.aborted;
  }

  abandon() {
    this.#aborter.abort();
  }

  // The transcript and the ticket. A signed-in customer's ticket follows them from another device.
  async conversation() {
    if (this.signedToken) await this.adopt();
    let ticket = await this.#read("ticket", null);
    if (this.signedToken && ticket && ticket.session !== this.store.kept.session) {
      if (ticket.state !== "closed" || ticket.unread) this.store.keep({ session: ticket.session });
      else ticket = null;
    }
    const isNew = this.signedToken && !this.store.kept.session;
    return { ticket, exchanges: isNew ? [] : await this.#read(this.#inSession("transcript"), []) };
  }

  async hasChanged(ticket, signal) {
    const path = this.#inSession("ticket/changes", { version: ticket.version });
    return this.#call("GET", path, { signal }).then(() => true, (error) => error.status !== 304 && Promise.reject(error));
  }

  markSeen(answer) {
    return this.#call("POST", "ticket/seen", { body: { answer_id: answer.id, session: this.store.kept.session } });
  }

  leave() {
    return this.#call("DELETE", this.#inSession("ticket"));
  }

  facts() {
    return this.#read("facts", []);
  }

  async erase(fact) {
    // An earlier try may have got through.
    await this.#call("DELETE", fact ? `facts/${fact.id}` : "facts").catch((error) => error.status === 404 || Promise.reject(error));
  }

  rate(answer, helpful, comment) {
    return this.#call("POST", "feedback", { body: { answer_id: answer.id, helpful, comment } });
  }

  upload(file) {
    return this.#call("POST", `attachments?${new URLSearchParams({ name: file.name })}`, { file });
  }

  download(file) {
    return this.#call("GET", `attachments/${file.id}`, { asBlob: true });
  }

  async ask({ message, id, button, action, files = [] }, language, { onText, onStatus }) {
    if (this.signedToken && !this.store.kept.session) this.store.keep({ session: randomId() });
    const body = { message, session: this.store.kept.session, request_id: id, button, action, language, stream: true };
    body.attachments = files.map((file) => file.id);
    let answer;
    const onEvent = (name, data) => {
      if (name === "answer") answer = data;
      if (name === "text") onText(data.text);
      if (name === "status") onStatus(data.status);
    };
    await this.#call("POST", "chat", { body, onEvent });
    return answer ?? Promise.reject(new Error("The answer was cut off."));
  }

  // What was said before signing in goes on under the customer's name, but only if it is recent, and no other
  // customer was the last to use this browser. Otherwise it is dropped. The server checks the chat's age itself.
  // A chat from another tab may be that of someone who has left, so it waits until the customer says whose it is.
  async adopt(isConfirmed) {
    const [visitor, browser] = [ANONYMOUS, "last customer"].map((identity) => new BrowserStore(this.server, identity));
    const { token, chat, draft, unsent = [], typed = 0 } = visitor.kept;
    const mayBeTheirs = (browser.kept.identity ?? this.identity) === this.identity && Date.now() - typed < IDLE_MS;
    const isTheirs = mayBeTheirs && (isConfirmed ?? attempt(() => sessionStorage.getItem(visitor.key)) === chat);
    this.isInDoubt = Boolean(token) && mayBeTheirs && !isTheirs && isConfirmed === undefined;
    if (browser.kept.identity !== this.identity) browser.keep({ identity: this.identity });
    if (this.isInDoubt) return;
    if (token && isTheirs) {
      if (!this.store.kept.session) this.store.keep({ session: randomId() });
      const body = { token, session: this.store.kept.session };
      await this.#call("POST", "sessions/adopt", { body }).catch((error) => error.status === 404 || Promise.reject(error));
    }
    if (isTheirs && (draft || unsent.length)) this.store.keep({ draft, unsent: [...(this.store.kept.unsent ?? []), ...unsent] });
    visitor.clear();
  }

  #inSession(path, query = {}) {
    return `${path}?${new URLSearchParams({ ...query, ...(this.signedToken && { session: this.store.kept.session }) })}`;
  }

  // Reading starts no session.
  async #read(path, nothing) {
    return this.signedToken || this.store.kept.token ? ((await this.#call("GET", path)) ?? nothing) : nothing;
  }

  async #call(method, path, options = {}, isSecondTry = false) {
    if (!this.signedToken && !this.store.kept.token) {
      const started = await this.#fetch("POST", "sessions");
      this.store.keep({ token: this.store.kept.token ?? started.token }); // another tab may have been quicker
    }
    try {
      return await this.#fetch(method, path, { ...options, token: this.signedToken ?? this.store.kept.token });
    } catch (error) {
      if (error.status !== 401 || this.signedToken || isSecondTry) throw error;
      this.store.keep({ token: undefined }); // the anonymous session has ended
      return method === "GET" ? null : this.#call(method, path, options, true);
    }
  }

  async #fetch(method, path, { token, body, file, asBlob, signal, onEvent } = {}) {
    const stalled = new AbortController();
    let timer;
    const wait = () => (clearTimeout(timer), (timer = setTimeout(() => stalled.abort(), file ? UPLOAD_TIMEOUT_MS : TIMEOUT_MS)));
    wait();
    try {
      const response = await fetch(`${this.server}v1/${path}`, {
        method,
        headers: { ...(token && { Authorization: `Bearer ${token}` }), ...(body && { "Content-Type": "application/json" }) },
        body: file ?? (body && JSON.stringify(body)),
        cache: "no-store",
        signal: AbortSignal.any([this.#aborter.signal, stalled.signal, ...(signal ? [signal] : [])]),
      });
      if (!response.ok) throw Object.assign(new Error(await response.text()), { status: response.status });
      if (asBlob) return await response.blob();
      if (!onEvent) return response.status === 204 ? null : await response.json();
      for await (const [name, data] of eventsOf(response)) wait(), onEvent(name, data);
    } catch (error) {
      // A browser hides why a request with a token was refused. One without a token gets the reason.
      if (error instanceof TypeError && token) await this.#fetch("GET", "ticket").catch((bare) => bare.status === 403 && Promise.reject(bare));
      throw error;
    } finally {
      clearTimeout(timer);
    }
  }
}

async function* eventsOf(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk; !(chunk = await reader.read()).done; ) {
    const events = (rest + chunk.value).split("\n\n");
    rest = events.pop();
    for (const event of events) {
      const [, name, data] = event.match(/^event: (\w+)\ndata: (.*)/);
      yield [name, JSON.parse(data)];
    }
  }
}

function claimsOf(token) {
  return attempt(() => JSON.parse(atob(token.split(".")[1].replaceAll("-", "+").replaceAll("_", "/"))));
}

function identityOf(token) {
  return token ? `user ${claimsOf(token)?.sub}` : ANONYMOUS;
}

function randomId() {
  return Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) => byte.toString(16).padStart(2, "0")).join("");
}

// Storage may be switched off, and a token may be malformed.
function attempt(action) {
  try {
    return action();
  } catch {
    return null;
  }
}

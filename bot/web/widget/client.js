// One customer's side of the API. A new identity gets a new Client, and nothing of the old one.
class Client {
  #aborter = new AbortController();

  constructor(server, signedToken) {
    this.server = server;
    this.signedToken = signedToken;
    this.identity = identityOf(signedToken);
    const kept = attempt(() => JSON.parse(localStorage.getItem(`supportbot ${server}`)));
    this.#keep(kept?.identity === this.identity ? kept : null);
  }

  abandon() {
    this.#aborter.abort();
  }

  async transcript() {
    if (!this.kept.session && !this.kept.token) return [];
    return (await this.#call("GET", `transcript${this.signedToken ? `?session=${this.kept.session}` : ""}`)).json();
  }

  async facts() {
    return this.signedToken || this.kept.token ? (await this.#call("GET", "facts")).json() : [];
  }

  erase(fact) {
    return this.#call("DELETE", fact ? `facts/${fact.id}` : "facts");
  }

  rate(answer, helpful) {
    return this.#call("POST", "feedback", { answer_id: answer.id, helpful });
  }

  async ask(message, requestId, onText) {
    if (this.signedToken && !this.kept.session) this.#keep({ session: randomId() });
    const body = { message, session: this.kept.session, request_id: requestId, stream: true };
    const reader = (await this.#call("POST", "chat", body)).body.pipeThrough(new TextDecoderStream()).getReader();
    let rest = "";
    for (let chunk; !(chunk = await reader.read()).done; ) {
      const events = (rest + chunk.value).split("\n\n");
      rest = events.pop();
      for (const event of events) {
        const [, name, data] = event.match(/^event: (\w+)\ndata: (.*)/);
        if (name === "answer") return JSON.parse(data);
        if (name === "text") onText(JSON.parse(data).text);
      }
    }
    throw new Error("The answer was cut off.");
  }

  async #call(method, path, body, isSecondTry = false) {
    if (!this.signedToken && !this.kept.token) this.#keep(await (await this.#fetch("POST", "sessions")).json());
    try {
      return await this.#fetch(method, path, body, this.signedToken ?? this.kept.token);
    } catch (error) {
      if (error.status !== 401 || this.signedToken || isSecondTry) throw error;
      this.#keep(null); // the anonymous session has expired
      return this.#call(method, path, body, true);
    }
  }

  async #fetch(method, path, body, token) {
    const response = await fetch(`${this.server}v1/${path}`, {
      method,
      headers: { ...(token && { Authorization: `Bearer ${token}` }), ...(body && { "Content-Type": "application/json" }) },
      body: body && JSON.stringify(body),
      cache: "no-store",
      signal: this.#aborter.signal,
    });
    if (!response.ok) throw Object.assign(new Error(await response.text()), { status: response.status });
    return response;
  }

  // A signed token is never stored: the page brings it each time.
  #keep(state) {
    this.kept = { ...state, identity: this.identity };
    attempt(() => localStorage.setItem(`supportbot ${this.server}`, JSON.stringify(this.kept)));
  }
}

function identityOf(token) {
  if (!token) return "anonymous";
  return `user ${attempt(() => JSON.parse(atob(token.split(".")[1].replaceAll("-", "+").replaceAll("_", "/"))).sub)}`;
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

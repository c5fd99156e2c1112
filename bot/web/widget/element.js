const SCRIPT = document.currentScript;
const SERVER = new URL(".", SCRIPT.src).href;
const ERRORS = { 401: "signedOut", 413: "tooLong", 429: "tooFast" };

class SupportBot extends HTMLElement {
  static observedAttributes = ["token", "color", "open"];
  #client;
  #say;
  #ui;
  #queue = Promise.resolve(); // keeps the transcript and the messages in order

  connectedCallback() {
    if (this.#ui) return;
    const locale = localeOf(this.lang || document.documentElement.lang || navigator.language);
    this.#say = STRINGS[locale];
    this.#build(locale);
    this.#identify();
    this.#paint();
    this.#toggle();
  }

  attributeChangedCallback(name) {
    if (!this.#ui) return;
    if (name === "token") this.#identify();
    if (name === "color") this.#paint();
    if (name === "open") this.#toggle();
  }

  #build(locale) {
    const say = this.#say;
    const title = this.getAttribute("heading") || say.title;
    const button = (name, label, onclick) => el("button", { type: "button", class: name, "aria-label": label, onclick }, icon(name));
    const ui = (this.#ui = {
      launcher: button("chat", say.open, () => this.#setOpen(true)),
      log: el("div", { class: "log", role: "log", "aria-label": say.log, tabindex: 0 }),
      input: el("textarea", { rows: 1, placeholder: say.placeholder, "aria-label": say.placeholder, onkeydown: (e) => this.#onKey(e) }),
      recall: el("button", { type: "button", onclick: () => this.#showMemory() }, say.memory),
      memory: el("div", { class: "memory", hidden: true }),
    });
    ui.talk = el("div", { class: "talk" },
      ui.log,
      el("div", { class: "composer" }, ui.input, button("send", say.send, () => this.#submit())),
      el("footer", {}, el("button", { type: "button", onclick: () => this.#send(say.askPerson) }, say.person), ui.recall),
    );
    const onkeydown = (event) => event.key === "Escape" && !event.isComposing && this.#setOpen(false);
    ui.panel = el("section", { class: "panel", role: "dialog", "aria-label": title, onkeydown },
      el("header", {}, el("div", {}, el("h2", {}, title), el("p", {}, say.bot)), button("close", say.close, () => this.#setOpen(false))),
      ui.talk,
      ui.memory,
    );
    const root = this.attachShadow({ mode: "open" });
    const sheet = new CSSStyleSheet(); // unlike a style element, this passes a strict content security policy
    sheet.replaceSync(STYLE);
    root.adoptedStyleSheets = [sheet];
    root.append(el("div", { class: "widget", lang: locale }, ui.launcher, ui.panel));
  }

  #paint() {
    const color = this.getAttribute("color");
    if (!color || !CSS.supports("color", color)) return;
    const canvas = el("canvas").getContext("2d");
    canvas.fillStyle = color;
    canvas.fillRect(0, 0, 1, 1);
    const [red, green, blue] = Array.from(canvas.getImageData(0, 0, 1, 1).data, (value) => (value / 255) ** 2.2);
    this.style.setProperty("--brand", color);
    this.style.setProperty("--on-brand", 0.2126 * red + 0.7152 * green + 0.0722 * blue > 0.18 ? "#000" : "#fff");
  }

  #toggle() {
    const isOpen = this.hasAttribute("open");
    this.#ui.panel.hidden = !isOpen;
    this.#ui.launcher.hidden = isOpen;
    this.#scroll();
  }

  #setOpen(isOpen) {
    this.toggleAttribute("open", isOpen);
    (isOpen ? this.#ui.input : this.#ui.launcher).focus();
  }

  #identify() {
    const token = this.getAttribute("token") || null;
    if (this.#client?.identity === identityOf(token)) {
      this.#client.signedToken = token; // it was only renewed
      return;
    }
    this.#client?.abandon();
    this.#client = new Client(SERVER, token);
    this.#ui.input.value = "";
    this.#ui.memory.replaceChildren();
    this.#showTalk();
    this.#restore();
  }

  #restore() {
    const earlier = el("div", { class: "earlier" });
    this.#ui.log.replaceChildren(el("div", { class: "bot" }, this.#bubble("said", this.#say.welcome)), earlier);
    this.#queue = this.#client.transcript().then((exchanges) => {
      for (const { message, answer, rating } of exchanges) {
        earlier.append(this.#question(message), el("div", { class: "bot" }, this.#answer(answer, rating)));
      }
      this.#scroll();
    }, () => {}); // the next message will show what is wrong
  }

  #onKey(event) {
    // Enter confirms a character while an input method is composing. Safari tells so only by the key code.
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || event.keyCode === 229) return;
    event.preventDefault();
    this.#submit();
  }

  #submit() {
    const message = this.#ui.input.value.trim();
    this.#ui.input.value = "";
    this.#ui.input.focus();
    if (message) this.#send(message);
  }

  #send(message) {
    const reply = el("div", { class: "bot" });
    this.#ui.log.append(this.#question(message), reply);
    this.#request(message, randomId(), reply);
  }

  #request(message, id, reply) {
    const client = this.#client;
    const show = (...nodes) => {
      reply.replaceChildren(...nodes.filter(Boolean));
      this.#scroll();
    };
    reply.ariaBusy = "true"; // a screen reader waits for the whole answer
    show(el("div", { class: "bubble typing", role: "img", "aria-label": this.#say.thinking }, el("i"), el("i"), el("i")));
    this.#queue = this.#queue.then(async () => {
      let text = "";
      try {
        show(...this.#answer(await client.ask(message, id, (piece) => show(this.#bubble("said", markdown((text += piece)))))));
      } catch (error) {
        if (error.status === 413 && client === this.#client) this.#ui.input.value ||= message;
        show(this.#failure(error, () => this.#request(message, id, reply)));
      }
      reply.ariaBusy = "false";
    });
  }

  #bubble(speaker, content) {
    return el("div", { class: "bubble" }, el("span", { class: "unseen" }, this.#say[speaker]), content);
  }

  #question(message) {
    return el("div", { class: "customer" }, this.#bubble("you", message));
  }

  #answer(answer, rating) {
    const sources = answer.sources.map((source, index) => sourceView(source, index + 1, this.#say));
    const isRated = answer.status === "answered" || answer.status === "declined";
    return [this.#bubble("said", markdown(answer.text)), ...sources, isRated && this.#thumbs(answer, rating)];
  }

  #thumbs(answer, rating) {
    const note = el("span", { role: "status" });
    const thumbs = [["up", 1], ["down", -1]].map(([name, value]) => {
      const onclick = () => this.#client.rate(answer, value > 0).then(() => {
        thumbs.forEach((other) => (other.ariaPressed = `${other === thumb}`));
        note.textContent = this.#say.thanks;
      }, () => (note.textContent = this.#say.failed));
      const thumb = el("button", { type: "button", "aria-label": this.#say[name], "aria-pressed": `${rating === value}`, onclick }, icon(name));
      return thumb;
    });
    return el("div", { class: "thumbs" }, thumbs, note);
  }

  #failure(error, retry) {
    const again = error.status !== 413 && el("button", { type: "button", onclick: retry }, this.#say.retry);
    return el("p", { class: "failure", role: "alert" }, this.#say[ERRORS[error.status] ?? "failed"], " ", again);
  }

  #showTalk() {
    this.#ui.talk.hidden = false;
    this.#ui.memory.hidden = true;
  }

  async #showMemory(erasing) {
    const [say, ui, client] = [this.#say, this.#ui, this.#client];
    const back = el("button", { type: "button", class: "back", onclick: () => (this.#showTalk(), this.#scroll(), ui.recall.focus()) }, say.back);
    let content;
    try {
      if (erasing) await erasing.then(() => this.#restore());
      content = this.#facts(await client.facts());
    } catch (error) {
      content = [this.#failure(error, () => this.#showMemory())];
    }
    if (client !== this.#client) return;
    ui.memory.replaceChildren(back, el("h3", {}, say.memory), ...content);
    ui.talk.hidden = true;
    ui.memory.hidden = false;
    back.focus();
  }

  #facts(facts) {
    const say = this.#say;
    const erase = (fact) => this.#showMemory(this.#client.erase(fact));
    const items = facts.map((fact) => el("li", {},
      el("div", {}, el("small", {}, Object.hasOwn(say.concepts, fact.concept) ? say.concepts[fact.concept] : fact.concept), fact.value),
      fact.by_host
        ? el("small", {}, say.byHost)
        : el("button", { type: "button", "aria-label": `${say.erase} ${fact.value}`, onclick: () => erase(fact) }, say.erase),
    ));
    const onclick = () => (all.textContent === say.confirm ? erase() : (all.textContent = say.confirm));
    const all = el("button", { type: "button", class: "danger", onclick }, say.eraseAll);
    return [items.length ? el("ul", {}, items) : el("p", {}, say.nothing), all, el("small", {}, say.eraseNote)];
  }

  #scroll() {
    this.#ui.log.scrollTop = this.#ui.log.scrollHeight;
  }
}

// The script tag alone is enough: its data- attributes become the element's.
function mount() {
  if (!document.querySelector("support-bot")) document.body.append(el("support-bot", { ...SCRIPT.dataset }));
}

if (!customElements.get("support-bot")) customElements.define("support-bot", SupportBot);
if (document.readyState === "loading") document.addEventListener("DOMContentLoaded", mount);
else mount();

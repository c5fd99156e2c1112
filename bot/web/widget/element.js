const SCRIPT = document.currentScript;
const SERVER = new URL(".", SCRIPT.src).href;
const OPEN = `supportbot ${SERVER} open`;

class SupportBot extends HTMLElement {
  static observedAttributes = ["token", "color", "open"];
  #conversation;
  #memory;
  #locale;
  #wanted; // the locale whose words may still be on their way
  #say;
  #ui;
  #signIn = new BrowserStore(SERVER, "sign-in");

  connectedCallback() {
    if (this.#ui) return;
    if (attempt(() => sessionStorage.getItem(OPEN))) this.toggleAttribute("open", true);
    const locale = localeOf((this.lang || document.documentElement.lang).replace(/^browser$/, "") || navigator.language);
    const sheet = new CSSStyleSheet(); // unlike a style element, this passes a strict content security policy
    sheet.replaceSync(STYLE);
    this.attachShadow({ mode: "open" }).adoptedStyleSheets = [sheet];
    this.#speak(Object.hasOwn(CATALOGUES, locale) ? locale : DEFAULT_LOCALE);
    this.#paint();
    this.#follow(locale);
    addEventListener("storage", (event) => this.#onOtherTab(event));
    addEventListener("online", () => this.#conversation.refresh());
    document.addEventListener("visibilitychange", () => (document.hidden ? this.#conversation.attend() : this.#conversation.refresh()));
  }

  attributeChangedCallback(name, before, after) {
    if (!this.#ui) return;
    if (name === "token" && before && !after) this.#signIn.clear();
    if (name === "token") this.#identify();
    if (name === "color") this.#paint();
    if (name === "open") this.#toggle();
  }

  // Build the widget anew in a language whose words are at hand. The draft and the transcript are read again.
  #speak(locale) {
    const hadFocus = this.shadowRoot.activeElement;
    [this.lang, this.#locale, this.#say] = [locale, locale, CATALOGUES[locale]];
    this.#conversation?.end();
    this.#conversation = null;
    this.#build();
    this.#identify();
    this.#toggle();
    if (hadFocus) (this.hasAttribute("open") ? this.#ui.input : this.#ui.launcher).focus();
  }

  // The widget starts in the page's language, and then follows the conversation's.
  async #follow(locale) {
    this.#wanted = locale;
    const words = locale !== this.#locale && (await wordsFor(SERVER, locale));
    if (words && this.#wanted === locale && locale !== this.#locale && !this.#conversation.isBusy) this.#speak(locale);
  }

  #build() {
    const say = this.#say;
    const title = this.getAttribute("heading") || say.title;
    const button = (name, label, onclick) => el("button", { type: "button", class: name, "aria-label": label, onclick }, icon(name));
    const oninput = () => this.#conversation.client.store.keep({ draft: ui.input.value });
    const ui = (this.#ui = {
      launcher: button("chat", say.open, () => this.#setOpen(true)),
      unread: el("span", { class: "unread", hidden: true }),
      elsewhere: el("p", { class: "bar", hidden: true }, say.elsewhere),
      log: el("div", { class: "group" }),
      input: el("textarea", { rows: 1, dir: "auto", placeholder: say.placeholder, "aria-label": say.placeholder, oninput, onkeydown: (e) => this.#onKey(e) }),
      person: el("button", { type: "button", onclick: () => (this.#conversation.send(say.askPerson, "person"), ui.input.focus()) }, say.person),
      recall: el("button", { type: "button", onclick: () => this.#showMemory(true) }, say.memory),
      memory: el("div", { class: "group" }),
    });
    ui.launcher.append(ui.unread);
    ui.talk = el("div", { class: "talk" },
      ui.elsewhere,
      ui.log,
      el("div", { class: "composer" }, ui.input, button("send", say.send, () => this.#submit())),
      el("div", { class: "footer" }, ui.person, ui.recall),
    );
    const onkeydown = (event) => event.key === "Escape" && !event.isComposing && this.#setOpen(false);
    ui.panel = el("section", { class: "panel", role: "dialog", "aria-label": title, onkeydown },
      el("header", {}, el("div", {}, el("h2", {}, title), el("p", {}, say.bot)), button("close", say.close, () => this.#setOpen(false))),
      ui.talk,
      ui.memory,
    );
    this.shadowRoot.replaceChildren(el("div", { class: "widget", lang: this.#locale, dir: say.direction }, ui.launcher, ui.panel));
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
    this.#conversation.scroll();
    this.#conversation.attend();
  }

  #setOpen(isOpen) {
    this.toggleAttribute("open", isOpen);
    attempt(() => (isOpen ? sessionStorage.setItem(OPEN, "yes") : sessionStorage.removeItem(OPEN)));
    (isOpen ? this.#ui.input : this.#ui.launcher).focus();
  }

  // A page with no token may mean that the customer has signed out, so a token is kept only if the site asks.
  #token() {
    const given = this.getAttribute("token");
    if (given) this.#signIn.keep({ expires: claimsOf(given)?.exp, token: this.hasAttribute("remember") ? given : undefined });
    if (given === "") this.#signIn.clear();
    const { token, expires } = this.#signIn.kept;
    const isValid = expires > Date.now() / 1000;
    this.#ui.elsewhere.hidden = Boolean(given || token) || !isValid;
    return given || (isValid && token) || null;
  }

  #identify() {
    const [ui, token] = [this.#ui, this.#token()];
    if (this.#conversation?.client.identity === identityOf(token)) {
      this.#conversation.client.signedToken = token; // it was only renewed
      return this.#conversation.refresh();
    }
    this.#conversation?.end();
    const client = new Client(SERVER, token);
    const conversation = (this.#conversation = new Conversation(client, this.#locale, this.#say, {
      isOpen: () => this.hasAttribute("open"),
      onUnread: (count) => this.#showUnread(count),
      onRefused: (message) => (ui.input.value ||= message),
      onDecide: () => conversation.log.focus(), // the button that had the focus is gone
      onLoad: (language) => {
        if (language) this.#follow(language);
        ui.input.value ||= client.store.kept.draft ?? "";
        ui.person.hidden = conversation.isHandedOver;
      },
    }));
    const onErased = (isAll) => {
      if (isAll) ui.input.value = "";
      client.store.keep({ changed: randomId(), ...(isAll && { draft: "", unsent: [] }) });
      return conversation.refresh();
    };
    this.#memory = new Memory(client, this.#say, { onBack: () => this.#showMemory(false), onErased });
    ui.input.value = client.store.kept.draft ?? "";
    ui.log.replaceChildren(conversation.log, conversation.bar);
    ui.memory.replaceChildren(this.#memory.node);
    ui.talk.hidden = ui.person.hidden = false;
    this.#showUnread(0);
    conversation.refresh();
  }

  #onOtherTab({ key, oldValue, newValue }) {
    const changed = (value) => attempt(() => JSON.parse(value).changed);
    if (key === this.#signIn.key && !this.hasAttribute("token")) this.#identify();
    if (key === this.#conversation.client.store.key && changed(oldValue) !== changed(newValue)) this.#conversation.refresh();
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
    this.#conversation.client.store.keep({ draft: "" });
    if (message) this.#conversation.send(message);
  }

  #showUnread(count) {
    Object.assign(this.#ui.unread, { hidden: !count, textContent: count });
    this.#ui.launcher.ariaLabel = count ? filled(this.#say.unread, { count }) : this.#say.open;
  }

  #showMemory(isShown) {
    [this.#ui.talk.hidden, this.#memory.node.hidden] = [isShown, !isShown];
    if (isShown) return this.#memory.show();
    this.#conversation.scroll();
    this.#ui.recall.focus();
  }
}

// The script tag alone is enough: its data- attributes become the element's.
function mount() {
  if (!document.querySelector("support-bot")) document.body.append(el("support-bot", { ...SCRIPT.dataset }));
}

if (!customElements.get("support-bot")) customElements.define("support-bot", SupportBot);
if (document.readyState === "loading") document.addEventListener("DOMContentLoaded", mount);
else mount();

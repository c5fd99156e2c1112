const SCRIPT = document.currentScript;
const SERVER = new URL(".", SCRIPT.src).href;
const PHONE = matchMedia("(max-width: 480px)"); // where the panel fills the screen
const OPEN = `supportbot ${SERVER} open`;

class SupportBot extends HTMLElement {
  static observedAttributes = ["token", "color", "open", "heading", "logo", "welcome", "questions"];
  #conversation;
  #memory;
  #tray;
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
    addEventListener("popstate", () => PHONE.matches && !this.hasAttribute("preview") && !history.state?.supportbot && this.hasAttribute("open") && this.#setOpen(false));
    addEventListener("online", () => this.#conversation.refresh());
    document.addEventListener("visibilitychange", () => (document.hidden ? this.#conversation.attend() : this.#conversation.refresh()));
  }

  attributeChangedCallback(name, before, after) {
    if (!this.#ui) return;
    if (name === "token" && before && !after) this.#signIn.clear();
    if (name === "token") this.#identify();
    if (name === "color") this.#paint();
    if (name === "open") this.#toggle();
    if (["heading", "logo", "welcome", "questions"].includes(name)) this.#speak(this.#locale);
  }

  // The tag's own attribute wins over what the server's settings say.
  #look(name) {
    return this.getAttribute(name) ?? LOOK[name] ?? "";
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
    if (words && this.#wanted === locale && locale !== this.#locale && !this.#conversation.isBusy && this.#tray.isEmpty) this.#speak(locale);
  }

  #build() {
    const say = this.#say;
    const title = this.#look("heading") || say.title;
    const button = (name, label, onclick) => el("button", { type: "button", class: name, "aria-label": label, onclick }, icon(name));
    const oninput = () => this.#conversation.client.store.keep({ draft: ui.input.value, typed: Date.now() });
    const attach = (event, { files }) => FILES.megabytes && files.length && (event.preventDefault(), this.#tray.add([...files]));
    const onpaste = (event) => event.clipboardData.getData("text/plain") || attach(event, event.clipboardData);
    const picker = el("input", { type: "file", hidden: true, multiple: true, accept: "image/jpeg,image/png,image/webp,image/gif,application/pdf" });
    picker.onchange = () => (this.#tray.add([...picker.files]), (picker.value = ""), ui.input.focus());
    const logo = this.#look("logo") && el("img", { src: this.#look("logo"), alt: "", onerror: ({ target }) => target.remove() });
    const ui = (this.#ui = {
      launcher: button("chat", say.open, () => this.#setOpen(true)),
      unread: el("span", { class: "unread", hidden: true }),
      elsewhere: el("p", { class: "bar", hidden: true }, say.elsewhere),
      question: el("div", { class: "bar", role: "status" }),
      end: el("button", { type: "button", class: "end", hidden: true, onclick: () => this.#ask(say.confirmEnd, (isSure) => isSure && this.#endChat()) }, say.endChat),
      log: el("div", { class: "group" }),
      input: el("textarea", { rows: 1, dir: "auto", placeholder: say.placeholder, "aria-label": say.placeholder, oninput, onpaste, onkeydown: (e) => this.#onKey(e) }),
      person: el("button", { type: "button", onclick: () => (this.#conversation.send(say.askPerson, "person"), ui.input.focus()) }, say.person),
      recall: el("button", { type: "button", onclick: () => this.#showMemory(true) }, say.memory),
      memory: el("div", { class: "group" }),
      tray: el("div", { class: "group" }),
    });
    ui.launcher.append(ui.unread);
    ui.talk = el("div", { class: "talk", ondragover: (event) => event.preventDefault(), ondrop: (event) => attach(event, event.dataTransfer) },
      ui.elsewhere,
      ui.question,
      ui.log,
      ui.tray,
      el("div", { class: "composer" }, FILES.megabytes && [picker, button("attach", say.attach, () => picker.click())], ui.input, button("send", say.send, () => this.#submit())),
      el("div", { class: "footer" }, ui.person, ui.recall),
    );
    const onkeydown = (event) => event.key === "Escape" && !event.isComposing && this.#setOpen(false);
    ui.panel = el("section", { class: "panel", role: "dialog", "aria-label": title, onkeydown },
      el("header", {}, logo, el("div", {}, el("h2", {}, title), el("p", {}, say.bot)), ui.end, button("close", say.close, () => this.#setOpen(false))),
      ui.talk,
      ui.memory,
    );
    this.shadowRoot.replaceChildren(el("div", { class: "widget", lang: this.#locale, dir: say.direction }, ui.launcher, ui.panel));
  }

  #paint() {
    const color = this.#look("color");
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
    if (PHONE.matches && !this.hasAttribute("preview") && isOpen !== Boolean(history.state?.supportbot)) {
      // A phone's Back button closes the panel, and stays on the page.
      if (isOpen) history.pushState({ ...history.state, supportbot: true }, "");
      else history.back();
    }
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
    const isPreview = this.hasAttribute("preview"); // It shows nobody's conversation.
    const [ui, token] = [this.#ui, isPreview ? null : this.#token()];
    if (this.#conversation?.client.identity === identityOf(token)) {
      this.#conversation.client.signedToken = token; // it was only renewed
      return this.#conversation.refresh();
    }
    this.#conversation?.end();
    const client = new Client(SERVER, token, isPreview ? "preview" : undefined);
    const conversation = (this.#conversation = new Conversation(client, this.#locale, this.#say, {
      welcome: this.#look("welcome"),
      questions: this.#look("questions").split("\n").filter((line) => line.trim()),
      isOpen: () => this.hasAttribute("open") && !ui.talk.hidden,
      onUnread: (count) => (count && ui.talk.hidden ? this.#showMemory(false) : this.#showUnread(count)),
      onRefused: (message) => client.store.keep({ draft: (ui.input.value ||= message), typed: Date.now() }),
      onDecide: () => conversation.log.focus(), // the button that had the focus is gone
      onLoad: (language) => {
        if (language) this.#follow(language);
        ui.input.value ||= client.store.kept.draft ?? "";
        ui.person.hidden = conversation.isHandedOver;
        ui.end.hidden = Boolean(token) || !conversation.transcript.hasChildNodes();
        if (client.isInDoubt) this.#ask(this.#say.isYours, (isTheirs) => client.adopt(isTheirs).catch(() => {}).then(() => conversation.refresh()));
        else if (token) ui.question.replaceChildren();
      },
    }));
    const onErased = (isAll) => {
      if (isAll) ui.input.value = "";
      client.store.keep({ changed: randomId(), ...(isAll && { draft: "", unsent: [], files: [] }) });
      return conversation.refresh();
    };
    this.#memory = new Memory(client, this.#say, { onBack: () => this.#showMemory(false), onErased });
    ui.input.value = client.store.kept.draft ?? "";
    ui.log.replaceChildren(conversation.log, conversation.bar);
    ui.memory.replaceChildren(this.#memory.node);
    ui.tray.replaceChildren((this.#tray = new Tray(client, this.#say)).node);
    ui.talk.hidden = ui.person.hidden = false;
    ui.end.hidden = true;
    ui.question.replaceChildren();
    this.#showUnread(0);
    conversation.refresh();
  }

  // Put a yes-or-no question of the widget's own above the conversation.
  #ask(question, onAnswer) {
    const { question: bar, input } = this.#ui;
    const choice = (label, answer) => el("button", { type: "button", onclick: () => (bar.replaceChildren(), onAnswer(answer), input.focus()) }, label);
    bar.replaceChildren(el("span", {}, question), choice(this.#say.agree, true), choice(this.#say.disagree, false));
  }

  // A visitor leaves nothing for the next person at this device. Their other tabs follow.
  #endChat() {
    this.#conversation.client.store.clear();
    this.#speak(this.#locale);
  }

  #onOtherTab({ key, oldValue, newValue }) {
    const [before, after] = [oldValue, newValue].map((value) => attempt(() => JSON.parse(value)) ?? {});
    if (key === this.#signIn.key && !this.hasAttribute("token")) this.#identify();
    if (key !== this.#conversation.client.store.key) return;
    if (before.chat && before.chat !== after.chat) this.#speak(this.#locale); // It was ended, or has passed on.
    else if (before.changed !== after.changed) this.#conversation.refresh();
  }

  #onKey(event) {
    // Enter confirms a character while an input method is composing. Safari tells so only by the key code.
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || event.keyCode === 229) return;
    event.preventDefault();
    this.#submit();
  }

  async #submit() {
    const conversation = this.#conversation;
    this.#tray.fault.textContent = "";
    const files = this.#tray.isEmpty ? [] : await this.#tray.take();
    if (!files || conversation !== this.#conversation) return;
    const message = this.#ui.input.value.trim() || (files.length ? `${FILES_MARK} ${files.map(({ name }) => name).join(", ")}` : "");
    this.#ui.input.value = "";
    this.#ui.input.focus();
    this.#conversation.client.store.keep({ draft: "" });
    if (message) conversation.send(message, undefined, files);
  }

  #showUnread(count) {
    Object.assign(this.#ui.unread, { hidden: !count, textContent: count });
    this.#ui.launcher.ariaLabel = count ? filled(this.#say.unread, { count }) : this.#say.open;
  }

  #showMemory(isShown) {
    [this.#ui.talk.hidden, this.#memory.node.hidden] = [isShown, !isShown];
    if (isShown) return this.#memory.show();
    this.#conversation.scroll();
    this.#conversation.attend();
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

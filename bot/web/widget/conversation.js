const PAUSE_MS = 3000; // before waiting for a change is tried again
const ERASED = "[forgotten]";
const FILES_MARK = "📎"; // It starts a message that has only files.

// One customer's conversation: the server's transcript, then what is not yet sent, and the ticket.
class Conversation {
  #exchanges = new Map(); // by the answer's id
  #sending = new Map(); // by the request's id
  #queue = Promise.resolve(); // keeps the transcript and the messages in order
  #ticket = null;
  #hasWatched = false;
  #watching;
  #lastAnswer;
  #seen;
  #pressed; // the button whose request is under way

  // `host` has the welcome and the suggested questions, isOpen(), onUnread(count), onLoad(language), onRefused(message) and onDecide().
  constructor(client, locale, say, host) {
    Object.assign(this, { client, locale, say, host });
    this.transcript = el("div", { class: "group" });
    this.unsent = el("div", { class: "group" });
    this.fault = el("div", { class: "group" });
    this.bar = el("div", { class: "bar", role: "status" });
    const welcome = el("div", { class: "bot" }, bubble(say.said, host.welcome || say.welcome));
    const onclick = ({ target }) => !this.starters.hidden && (this.send(target.textContent), host.onDecide());
    this.starters = el("div", { class: "starters", role: "group", "aria-label": say.suggested }, host.questions.map((text) => el("button", { type: "button", onclick }, text)));
    this.log = el("div", { class: "log", role: "log", "aria-label": say.log, tabindex: 0 }, welcome, this.starters, this.transcript, this.unsent, this.fault);
  }

  get isHandedOver() {
    return ["waiting", "with_person"].includes(this.#ticket?.state);
  }

  get isBusy() {
    return [...this.#sending.values()].some((node) => node.lastChild.ariaBusy === "true");
  }

  end() {
    this.client.abandon();
  }

  // Load the conversation again. This never rejects: the log shows any failure, with a button to retry.
  refresh() {
    return (this.#queue = this.#queue.then(() => this.#load()));
  }

  // A `button` says what is meant, whatever its label's words.
  send(message, button, files) {
    if (button && this.#pressed === button) return; // a double tap
    // A yes counts only for the action that was on show when it was given.
    const entry = { message, button, files, id: randomId(), after: this.#lastAnswer?.id, action: this.#lastAnswer?.pending?.id ?? "" };
    for (const buttons of this.log.querySelectorAll(".decide")) buttons.remove();
    this.#updateUnsent((unsent) => [...unsent, entry]);
    this.#request(entry);
    if (!button) return;
    this.#pressed = button;
    this.#queue.then(() => (this.#pressed = null));
  }

  // Mark replies as read, and wait for the ticket to change. Only a visible tab waits, since a browser allows
  // just six connections to a host.
  attend() {
    this.#watching?.abort();
    const ticket = this.#ticket;
    if (!ticket) return this.host.onUnread(0);
    const isSeen = this.host.isOpen() && !document.hidden;
    if (isSeen && this.#lastAnswer && this.#seen !== this.#lastAnswer.id && (ticket.unread || ticket.state !== "closed")) {
      [this.#seen, ticket.unread] = [this.#lastAnswer.id, 0];
      this.client.markSeen(this.#lastAnswer).catch(() => (this.#seen = null));
    }
    this.host.onUnread(ticket.unread);
    this.#hasWatched ||= ticket.state !== "closed" || isSeen; // staff may reopen a closed one
    if (this.#hasWatched && !document.hidden) this.#watch(ticket, (this.#watching = new AbortController()).signal);
  }

  // An answer that is taller than the log is read from its top.
  scroll(node = this.unsent.lastChild ?? this.transcript.lastChild) {
    this.log.scrollTop = node?.lastChild.offsetHeight ? node.lastChild.offsetTop - 56 : this.log.scrollHeight;
  }

  async #watch(ticket, signal) {
    while (!signal.aborted && !this.client.isAbandoned) {
      try {
        if (!(await this.client.hasChanged(ticket, signal))) continue;
        await this.refresh(); // which starts another watch, unless it fails
      } catch (error) {
        if (error.status === 401) return this.refresh();
      }
      await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
    }
  }

  async #load() {
    try {
      const { ticket, exchanges } = await this.client.conversation();
      if (this.client.isAbandoned) return;
      this.fault.replaceChildren();
      this.#showTranscript(exchanges);
      this.#showTicket(ticket);
      this.#showUnsent(exchanges);
      this.attend();
      this.host.onLoad(this.#lastAnswer?.language);
    } catch (error) {
      this.#showUnsent([]);
      this.fault.replaceChildren(failure(error, this.say, "notLoaded", () => this.refresh()));
    }
  }

  // Turns that are already shown keep their nodes, so that open sources and a half-written comment stay.
  #showTranscript(exchanges) {
    const wanted = new Map(exchanges.map((exchange) => [exchange.answer.id, exchange]));
    const wording = ({ message, answer }) => JSON.stringify([message, answer.text]);
    for (const [id, shown] of this.#exchanges) {
      if (wanted.has(id) && wording(wanted.get(id)) === wording(shown)) continue;
      shown.node.remove();
      this.#exchanges.delete(id);
    }
    const hasNews = exchanges.length && !this.#exchanges.has(exchanges.at(-1).answer.id);
    let next = null;
    for (const exchange of exchanges.toReversed()) {
      if (!this.#exchanges.has(exchange.answer.id)) this.#show(exchange, this.transcript.insertBefore(this.#turnView(exchange.message, exchange.attachments), next));
      next = this.#exchanges.get(exchange.answer.id).node;
    }
    this.#lastAnswer = exchanges.at(-1)?.answer;
    if (hasNews) this.scroll();
  }

  // A message may have arrived though its answer didn't.
  #showUnsent(exchanges) {
    const hasArrived = ({ message, after }) =>
      exchanges.slice(exchanges.findIndex(({ answer }) => answer.id === after) + 1).some((exchange) => exchange.message === message);
    const isUnderWay = (entry) => this.#sending.get(entry.id)?.lastChild.ariaBusy === "true";
    const unsent = this.#updateUnsent((all) => all.filter((entry) => isUnderWay(entry) || !hasArrived(entry)));
    for (const [id, node] of this.#sending) {
      if (isUnderWay({ id }) || unsent.some((entry) => entry.id === id)) continue;
      node.remove();
      this.#sending.delete(id);
    }
    for (const entry of unsent.filter(({ id }) => !this.#sending.has(id))) this.#fail(entry, {});
  }

  #showTicket(ticket) {
    const [say, before] = [this.say, this.#ticket];
    this.#ticket = ticket;
    if (ticket?.state === before?.state && ticket?.holder === before?.holder) return;
    const leave = () => this.client.leave().then(() => this.#announce(), () => {}).then(() => this.refresh());
    const isNews = ticket && (before || ticket.unread || this.isHandedOver);
    this.bar.replaceChildren(
      ...(isNews ? [el("span", {}, filled(say[ticket.state], { name: ticket.holder }))] : []),
      ...(this.isHandedOver ? [el("button", { type: "button", onclick: leave }, ticket.holder ? say.leave : say.cancel)] : []),
    );
    this.scroll();
  }

  #request(entry) {
    const [node, say] = [this.#pending(entry), this.say];
    const reply = node.lastChild;
    const show = (content) => (reply.replaceChildren(content), this.scroll(node));
    reply.ariaBusy = "true"; // a screen reader waits for the whole answer
    const dots = () => el("div", { class: "bubble typing", role: "img", "aria-label": say.thinking }, el("i"), el("i"), el("i"));
    show(dots());
    this.#queue = this.#queue.then(async () => {
      let text = "";
      try {
        const soFar = () => (text ? bubble(say.said, markdown(text, say)) : dots());
        const answer = await this.client.ask(entry, this.locale, {
          onText: (piece) => ((text += piece), show(soFar())),
          onStatus: (status) => show(el("div", {}, soFar(), el("p", { class: "progress" }, say[status]))),
        });
        this.#updateUnsent((unsent) => unsent.filter(({ id }) => id !== entry.id));
        this.#sending.delete(entry.id);
        this.#exchanges.get(answer.id)?.node.remove();
        this.#lastAnswer = answer;
        this.#show({ message: entry.message, answer }, this.transcript.appendChild(node));
        this.scroll(node);
        this.#announce();
        await this.#load(); // the turn may have opened a ticket, or erased what is on show
      } catch (error) {
        this.#fail(entry, error);
      }
      reply.ariaBusy = "false";
    });
  }

  #fail(entry, error) {
    const node = this.#pending(entry);
    if (error.status === 413) {
      this.#updateUnsent((unsent) => unsent.filter(({ id }) => id !== entry.id));
      if (!this.client.isAbandoned) this.host.onRefused(entry.message);
    }
    node.lastChild.replaceChildren(failure(error, this.say, "failed", error.status !== 413 && (() => this.#request(entry))));
    const onclick = () => (this.#updateUnsent((unsent) => unsent.filter(({ id }) => id !== entry.id)), node.remove(), this.#announce());
    node.lastChild.firstChild.append(" ", el("button", { type: "button", class: "discard", onclick }, this.say.discard));
    this.scroll(node);
  }

  #pending({ id, message, files }) {
    if (!this.#sending.has(id)) this.#sending.set(id, this.unsent.appendChild(this.#turnView(message, files)));
    return this.#sending.get(id);
  }

  #updateUnsent(change) {
    const before = this.client.store.kept.unsent ?? [];
    const unsent = change(before);
    if (unsent.length !== before.length) this.client.store.keep({ unsent, typed: Date.now() });
    return unsent;
  }

  // Tell the other tabs that the conversation has changed.
  #announce() {
    this.client.store.keep({ changed: randomId() });
  }

  #turnView(message, files = []) {
    this.starters.hidden = true;
    const hasWords = message && message !== ERASED && !(files.length && message.startsWith(FILES_MARK));
    const shown = files.filter((file) => file.media_type).map((file) => fileView(file, this.client));
    const asked = (hasWords || shown.length) && el("div", { class: "customer" }, shown, hasWords && bubble(this.say.you, message));
    return el("div", { class: "group" }, asked, el("div", { class: "bot" }));
  }

  #show(exchange, node) {
    const { answer, author, rating } = exchange;
    const say = this.say;
    const content = author ? markdown(answer.text, say) : answerView(answer, say);
    node.lastChild.replaceChildren(...[
      author && el("p", { class: "author" }, author),
      answer.text && bubble(author ? "" : say.said, content),
      ...listedSources(answer).map((source, index) => sourceView(source, index + 1, say)),
      answer.pending && this.#decide(),
      ["answered", "declined"].includes(answer.status) && !answer.pending && this.#thumbs(answer, rating),
    ].filter(Boolean));
    node.lastChild.classList.toggle("staff", Boolean(author));
    this.#exchanges.set(answer.id, { ...exchange, node });
  }

  // The second half of a double click must not land on the next action's button.
  #decide() {
    const button = (label, kind) => el("button", { type: "button", class: kind, onclick: (event) => event.detail < 2 && (this.send(label, kind), this.host.onDecide()) }, label);
    return el("div", { class: "decide" }, button(this.say.goAhead, "confirm"), button(this.say.leaveIt, "decline"));
  }

  #thumbs(answer, rating) {
    const say = this.say;
    const note = el("span", { role: "status" });
    const rate = (value, comment) => this.client.rate(answer, value > 0, comment).then(() => {
      thumbs.forEach((thumb, index) => (thumb.ariaPressed = `${value === [1, -1][index]}`));
      note.textContent = say.thanks;
      why.hidden = value > 0 || comment !== undefined;
      (why.hidden ? thumbs[+(value < 0)] : reason).focus();
    }, () => (note.textContent = say.failed));
    const thumbs = [["up", 1], ["down", -1]].map(([name, value]) =>
      el("button", { type: "button", "aria-label": say[name], "aria-pressed": `${rating === value}`, onclick: () => rate(value) }, icon(name)));
    const reason = el("input", { placeholder: say.why, "aria-label": say.why, maxlength: 1000 });
    const onsubmit = (event) => (event.preventDefault(), rate(-1, reason.value));
    const why = el("form", { class: "why", hidden: true, onsubmit }, reason, el("button", {}, say.tell));
    return el("div", {}, el("div", { class: "thumbs" }, thumbs, note), why);
  }
}

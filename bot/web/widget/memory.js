// The panel that shows what the bot remembers, and erases it.
class Memory {
  constructor(client, say, { onBack, onErased }) {
    Object.assign(this, { client, say, onErased });
    this.back = el("button", { type: "button", class: "back", onclick: onBack }, say.back);
    this.content = el("div", { class: "group" });
    this.node = el("div", { class: "memory", hidden: true }, this.back, el("h3", {}, say.memory), this.content);
  }

  // A retry repeats the `action` too.
  async show(action) {
    this.back.focus();
    try {
      await action?.();
      const items = (await this.client.facts()).map((fact) => this.#item(fact));
      this.content.replaceChildren(items.length ? el("ul", {}, items) : el("p", { role: "status" }, this.say.nothing), this.#eraser());
    } catch (error) {
      this.content.replaceChildren(failure(error, this.say, action ? "notErased" : "failed", () => this.show(action)));
    }
  }

  #erase(fact) {
    return this.show(() => this.client.erase(fact).then(() => this.onErased(!fact)));
  }

  #item(fact) {
    const say = this.say;
    // The second half of a double click would land on the next fact.
    const onclick = (event) => event.detail < 2 && this.#erase(fact);
    return el("li", {},
      el("div", {}, el("small", {}, Object.hasOwn(say.concepts, fact.concept) ? say.concepts[fact.concept] : fact.concept), fact.value),
      fact.by_host ? el("small", {}, say.byHost) : el("button", { type: "button", "aria-label": `${say.erase} ${fact.value}`, onclick }, say.erase),
    );
  }

  #eraser() {
    const say = this.say;
    const ask = (isAsking) => {
      [start.hidden, question.hidden] = [isAsking, !isAsking];
      (isAsking ? keep : start).focus();
    };
    const start = el("button", { type: "button", class: "danger", onclick: () => ask(true) }, say.eraseAll);
    const keep = el("button", { type: "button", class: "plain", onclick: (event) => event.detail < 2 && ask(false) }, say.keep);
    const confirm = el("button", { type: "button", class: "danger", onclick: (event) => event.detail < 2 && this.#erase() }, say.confirm);
    const question = el("div", { class: "question", role: "group", "aria-label": say.eraseAll, hidden: true }, el("p", {}, say.eraseNote), keep, confirm);
    return el("div", {}, start, question);
  }
}

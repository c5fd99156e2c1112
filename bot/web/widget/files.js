// The files that will go with the next message. Each is uploaded as soon as it is chosen.
class Tray {
  #files = new Map(); // each chip, with the promise of its upload

  constructor(client, say) {
    Object.assign(this, { client, say });
    this.fault = el("p", { class: "failure", "aria-live": "assertive" });
    this.node = el("div", { class: "tray" }, this.fault);
    for (const file of client.store.kept.files ?? []) this.#show(file.name, Promise.resolve(file));
  }

  get isEmpty() {
    return !this.#files.size;
  }

  add(files) {
    const say = this.say;
    this.fault.textContent = "";
    for (const file of files) {
      if (this.#files.size >= FILES.count) this.fault.textContent = filled(say.tooManyFiles, { count: FILES.count });
      else if (file.size > FILES.megabytes * 2 ** 20) this.fault.textContent = filled(say.fileTooLarge, { size: FILES.megabytes });
      else this.#show(file.name, this.client.upload(file));
    }
  }

  // Resolves to the files once all have arrived, and empties the tray. Resolves to null if one was refused.
  async take() {
    const uploaded = await Promise.all(this.#files.values());
    if (uploaded.includes(null)) return null;
    for (const chip of this.#files.keys()) this.#remove(chip);
    this.fault.textContent = "";
    return uploaded;
  }

  #show(name, upload) {
    const say = this.say;
    const onclick = () => this.#remove(chip);
    const chip = el("span", { class: "chip uploading" }, el("bdi", {}, name), el("button", { type: "button", "aria-label": `${say.remove} ${name}`, onclick }, icon("close")));
    this.#files.set(this.node.appendChild(chip), upload.then((file) => (chip.classList.remove("uploading"), (chip.file = file), this.#keep(), file), (error) => {
      this.#remove(chip);
      this.fault.textContent = say[{ 400: "fileRefused", 401: "signedOut", 429: "tooFast" }[error.status] ?? "failed"];
      return null;
    }));
  }

  #remove(chip) {
    this.#files.delete(chip);
    chip.remove();
    this.#keep();
  }

  // Like a draft, the files that have arrived outlast a change of page.
  #keep() {
    const files = [...this.#files.keys()].map((chip) => chip.file).filter(Boolean);
    if (!this.client.isAbandoned) this.client.store.keep({ files });
  }
}

// A picture that arrives late must not push the newest message out of sight.
function keepingPlace(log, change) {
  const fromEnd = log && log.scrollHeight - log.scrollTop;
  change();
  if (log) log.scrollTop = log.scrollHeight - fromEnd;
}

// A file needs the customer's token, so it is fetched and not linked to. A site's policy may forbid showing it.
function fileView(file, client) {
  const load = () => client.download(file).then(URL.createObjectURL);
  const onclick = async () => el("a", { href: await load(), download: file.name }).click();
  const view = el("button", { type: "button", class: "file", onclick }, file.name);
  if (file.media_type.startsWith("image/")) {
    load().then((src) => el("img", { src, alt: file.name, onload: ({ target }) => keepingPlace(view.closest(".log"), () => view.replaceChildren(target)) }), () => {});
  }
  return view;
}

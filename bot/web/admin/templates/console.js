// Every page works without this. With it, parts marked data-live follow the server.
const PAUSE_MS = 1000;
const READING_MS = 2500; // Something that has been on show for this long counts as read.

const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

async function fetched(url, options) {
  const response = await fetch(url, { ...options, signal: AbortSignal.timeout(60_000) });
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  return { page, response };
}

// A part is compared with the markup that it came with, so that what a reader has opened stays open.
const markup = new Map([...document.querySelectorAll("[data-live]")].map((part) => [part.id, part.outerHTML]));

async function refresh() {
  const url = new URL(document.querySelector("[data-address]")?.dataset.address ?? location.href, location.href);
  url.searchParams.set("live", "true");
  const { page, response } = await fetched(url);
  const isOver = document.querySelector("[data-waits]") && !page.querySelector("[data-waits]");
  if (isOver || response.status === 404) return location.reload();
  if (!response.ok) throw new Error(response.statusText);
  for (const part of document.querySelectorAll("[data-live]")) {
    const fresh = page.getElementById(part.id);
    if (!fresh || fresh.outerHTML === markup.get(part.id)) continue;
    markup.set(part.id, fresh.outerHTML);
    const controls = () => [...part.querySelectorAll("a, button, summary")];
    const focused = controls().find((control) => control === document.activeElement)?.outerHTML;
    part.replaceChildren(...fresh.childNodes);
    part.toggleAttribute("data-live", fresh.hasAttribute("data-live"));
    controls().find((control) => control.outerHTML === focused)?.focus({ preventScroll: true });
  }
  document.title = page.title;
  settle();
}

async function follow() {
  while (document.querySelector("[data-live]")) {
    await pause(document.hidden ? 15 * PAUSE_MS : PAUSE_MS);
    document.getElementById("stale").hidden = await refresh().then(() => true, () => false);
  }
}

function settle() {
  const format = new Intl.DateTimeFormat(document.documentElement.lang.replace(/^en$/, "en-GB"), { dateStyle: "medium", timeStyle: "short" });
  for (const time of document.querySelectorAll("time")) time.textContent = format.format(new Date(time.dateTime));
  for (const origin of document.querySelectorAll("[data-origin]")) origin.textContent = location.origin;
  for (const link of document.querySelectorAll("a[data-load]")) {
    link.removeAttribute("data-load");
    fetched(link.href).then(({ page, response }) => response.ok && link.replaceWith(...page.getElementById("loaded").childNodes), () => {});
  }
}

document.addEventListener("click", ({ target }) => {
  const reply = document.querySelector("#reply textarea");
  if (!target.dataset.use || !reply) return;
  reply.value = [reply.value.trim(), target.dataset.use].filter(Boolean).join("\n\n");
  reply.dispatchEvent(new Event("input"));
  reply.focus();
});

document.addEventListener("keydown", ({ key, ctrlKey, metaKey, target }) => {
  if (key === "Enter" && (ctrlKey || metaKey)) target.form?.requestSubmit();
});

// The server would refuse them too, but only after the wait.
document.addEventListener("change", ({ target }) => {
  const megabytes = [...(target.files ?? [])].reduce((sum, file) => sum + file.size, 0) / 2 ** 20;
  if (target.dataset.most) target.setCustomValidity(megabytes > target.dataset.most ? target.dataset.tooLarge : "");
});

// A double click sends a form once.
document.addEventListener("submit", (event) => {
  const pressed = event.submitter ?? event.target;
  if (event.timeStamp - pressed.sentAt < 2000) event.preventDefault();
  else pressed.sentAt = event.timeStamp;
});

// The widget's preview follows the fields as they are typed.
document.addEventListener("input", ({ target }) => {
  const value = target.files?.[0] ? URL.createObjectURL(target.files[0]) : target.value;
  if (target.dataset.look) document.querySelector("support-bot").setAttribute(target.dataset.look, value);
});

// After a test or a refusal the settings stay on the page, so that the key and the logo needn't be given again.
document.querySelector("form.settings")?.addEventListener("submit", async (event) => {
  event.preventDefault();
  const { target: form, submitter } = event;
  const [url, body] = [submitter.getAttribute("formaction") ?? form.action, new FormData(form, submitter)];
  for (const old of form.querySelectorAll("[data-outcome] :is([role=alert], [role=status])")) old.remove();
  submitter.disabled = true;
  const { page, response } = await fetched(url, { method: "POST", body }).finally(() => (submitter.disabled = false));
  if (response.redirected) return location.assign(response.url);
  if (!page.querySelector("form.settings")) return submitter.after(page.querySelector("[role=alert]") ?? response.statusText);
  for (const part of form.querySelectorAll("[data-outcome]")) part.replaceChildren(...page.getElementById(part.id).childNodes);
  // A field whose fault has been shown, or that was saved, is compared with its newest value from now on.
  for (const was of form.querySelectorAll("[name^=was_]")) {
    const [fresh, name] = [page.getElementsByName(was.name)[0].value, was.name.slice(4)];
    if (form[name].value === fresh || document.getElementById(`fault-${name}`).children.length) was.value = fresh;
  }
  form.querySelector("[role=alert]")?.scrollIntoView({ block: "center" });
});

// On a ticket: say that this person is here, keep what they type, and note what they have had before their eyes.
function attend(reply) {
  const box = reply.querySelector("textarea");
  const key = `supportbot draft ${reply.dataset.owner} ${reply.dataset.here}`;
  const version = () => document.getElementById("version").value;
  let [seen, shown, shownAt, saved, isLeaving] = [version(), version(), 0, box.value, false];

  // The tab holds a draft only until the server has it, as when the sign-in has ended.
  const held = sessionStorage.getItem(key);
  if (held !== null && !JSON.parse(reply.dataset.sent).includes(held.trim())) box.value = held;
  sessionStorage.removeItem(key);
  let isEmpty = !box.value;
  box.addEventListener("input", () => {
    if (isEmpty) seen = version(); // A reply answers what was on show when it was begun.
    isEmpty = !box.value;
    sessionStorage.setItem(key, box.value);
  });

  async function report() {
    const text = box.value;
    const fields = { csrf: box.form.csrf.value, ...(text !== saved && { has_typed: true, text }) };
    const response = await fetch(reply.dataset.here, { method: "POST", body: new URLSearchParams(fields), keepalive: true }).catch(() => null);
    if (response?.ok) saved = text;
    if (box.value === saved && !isLeaving) sessionStorage.removeItem(key);
    else sessionStorage.setItem(key, box.value);
  }

  // What arrives while they type, or has only just arrived, is not counted as seen.
  function look() {
    if (document.hidden || version() !== shown) [shown, shownAt] = [version(), Date.now()];
    if (Date.now() - shownAt > READING_MS && !box.value.trim()) seen = shown;
  }

  document.addEventListener("submit", ({ target, defaultPrevented }) => {
    if (target.seen) target.seen.value = seen;
    if (target !== box.form || defaultPrevented) return;
    isLeaving = true;
    sessionStorage.setItem(key, box.value);
  });
  addEventListener("pagehide", () => !isLeaving && box.value !== saved && report());
  addEventListener("pageshow", () => (isLeaving = false));
  setInterval(look, 250);
  setInterval(() => !document.hidden && !isLeaving && report(), 2 * PAUSE_MS);
  report();
}

// On every page: count who is waiting, and notify of each new wait if the person has asked for that.
async function watchInbox(nav) {
  const [badge, button] = ["badge", "notify"].map((id) => document.getElementById(id));
  if (button && window.Notification?.permission === "default") {
    button.hidden = false;
    button.onclick = () => Notification.requestPermission().then(() => (button.hidden = true));
  }
  for (let known; ; await pause(5 * PAUSE_MS)) {
    const waiting = await fetch(nav.dataset.waiting).then((response) => response.json()).catch(() => null);
    if (!waiting) continue;
    Object.assign(badge, { hidden: !waiting.count, textContent: waiting.count });
    const mark = known && waiting.news.find((mark) => !known.includes(mark));
    if (mark && window.Notification?.permission === "granted") {
      new Notification(nav.dataset.news, { tag: mark }).onclick = () => (focus(), (location.href = badge.parentElement.href));
    }
    known = waiting.news;
  }
}

// After a refused form, a reload should show the page and not send the form again.
for (const { dataset } of document.querySelectorAll("[data-address]")) history.replaceState(null, "", dataset.address);
document.querySelector("form.settings [role=status]")?.scrollIntoView({ block: "center" });
settle();
follow();
for (const reply of document.querySelectorAll("#reply")) attend(reply);
for (const nav of document.querySelectorAll("[data-waiting]")) watchInbox(nav);

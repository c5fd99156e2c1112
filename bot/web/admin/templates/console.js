// Every page works without this. With it, parts marked data-live follow the server.
const PAUSE_MS = 1000;

async function fetched(url) {
  const response = await fetch(url, { signal: AbortSignal.timeout(60_000) });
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
    if (fresh.outerHTML === markup.get(part.id)) continue;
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
    await new Promise((resolve) => setTimeout(resolve, document.hidden ? 15 * PAUSE_MS : PAUSE_MS));
    document.getElementById("stale").hidden = await refresh().then(() => true, () => false);
  }
}

function settle() {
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
  reply.focus();
});

document.addEventListener("keydown", ({ key, ctrlKey, metaKey, target }) => {
  if (key === "Enter" && (ctrlKey || metaKey)) target.form?.requestSubmit();
});

// The server would refuse them too, but only after the wait.
document.addEventListener("change", ({ target }) => {
  const megabytes = [...(target.files ?? [])].reduce((sum, file) => sum + file.size, 0) / 2 ** 20;
  if (target.files) target.setCustomValidity(megabytes > target.dataset.most ? `Upload at most ${target.dataset.most} MB at once.` : "");
});

// Nothing typed is lost by a slip, and a double click sends a form once.
document.addEventListener("submit", (event) => {
  const pressed = event.submitter ?? event.target;
  const leavesReply = document.querySelector("#reply textarea")?.value.trim() && !event.target.closest("#reply");
  if (leavesReply && !confirm("Your reply has not been sent. Go on without it?")) event.preventDefault();
  else if (event.timeStamp - pressed.sentAt < 2000) event.preventDefault();
  else pressed.sentAt = event.timeStamp;
});

settle();
follow();

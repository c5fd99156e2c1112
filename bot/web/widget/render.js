// Text only ever enters the page as text nodes: nothing here parses HTML.
function el(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) node.setAttribute(name, value === true ? "" : value);
  }
  node.append(...children.flat().filter(Boolean));
  return node;
}

const ICONS = {
  chat: "M4 5h16v11H10l-5 4v-4H4z",
  close: "M6 6l12 12M18 6L6 18",
  send: "M12 19V5M6 11l6-6 6 6",
  up: "M7 11v9H4v-9zM7 11l4-7c2 0 3 1 2.5 3L13 10h6l1 2-2 7-1 1H7",
  down: "M7 13V4H4v9zM7 13l4 7c2 0 3-1 2.5-3L13 14h6l1-2-2-7-1-1H7",
};

function icon(name) {
  const [svg, path] = ["svg", "path"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.setAttribute("aria-hidden", "true");
  path.setAttribute("d", ICONS[name]);
  svg.append(path);
  return svg;
}

function link(url, label) {
  return el("a", { href: url, target: "_blank", rel: "noopener noreferrer" }, label);
}

function bubble(speaker, content) {
  return el("div", { class: "bubble" }, speaker && el("span", { class: "unseen" }, speaker), content);
}

const ERRORS = { 401: "signedOut", 403: "notAllowed", 413: "tooLong", 429: "tooFast" };

function failure(error, say, otherwise, retry) {
  const text = say[ERRORS[error.status] ?? otherwise].replace("{origin}", location.origin);
  return el("p", { class: "failure", role: "alert" }, text, " ", retry && el("button", { type: "button", onclick: retry }, say.retry));
}

const INLINE = new RegExp([
  /(?<ticks>`+)(?<code>.+?)\k<ticks>/,
  /\*\*(?<bold>.+?)\*\*/,
  /(?<![\w*])\*(?<italic>[^\s*](?:[^*]*[^\s*])?)\*(?![\w*])/,
  /!?\[(?<label>[^\]]+)\]\((?<target>(?:https?:\/\/|mailto:)(?:[^\s()]|\([^\s()]*\))+)\)/,
  / ?\[(?<citation>\d{1,2})\]/,
  /(?<address>https?:\/\/[!-~]*[\w/])/,
].map((kind) => kind.source).join("|"), "g");
const TABLE = /^\|.*\n\|[ :]*---/;
const ITEM = /^( *)(?:[-*•]|(\d{1,3})[.)]) +/;
const FENCE = /^( *)```/;
const HEADING = /^#{1,6} +/;
const DEEPEST = 8; // lists within lists

function inline(text, isLabel = false) {
  const nodes = [];
  let shown = 0;
  for (const match of text.matchAll(INLINE)) {
    const { code, bold, italic, label, target, citation, address } = match.groups;
    nodes.push(text.slice(shown, match.index));
    if (code) nodes.push(el("code", {}, code));
    else if (bold || italic) nodes.push(el(bold ? "strong" : "em", {}, inline(bold ?? italic, isLabel)));
    else if (citation) nodes.push(el("sup", {}, citation));
    else nodes.push(isLabel ? match[0] : link(target ?? address, label ? inline(label, true) : address));
    shown = match.index + match[0].length;
  }
  return [...nodes, text.slice(shown)];
}

// Paragraphs, headings, lists, quotes, tables, code and links. An image becomes a link, so that nothing is fetched.
function markdown(text, say, depth = 0) {
  const [lines, found] = [text.split("\n"), []];
  const takeWhile = (test) => lines.splice(0, lines.findIndex((line) => !test(line)) >>> 0);
  const nested = (own) => (depth < DEEPEST ? markdown(own.join("\n"), say, depth + 1) : own.join(" "));
  const isTable = () => TABLE.test(lines.slice(0, 2).join("\n"));
  const unindented = (line, by) => line.replace(new RegExp(`^ {0,${by}}`), "");
  while (lines.length) {
    const [line] = lines;
    const [fence, item] = [line.match(FENCE), line.match(ITEM)];
    if (!line.trim()) lines.shift();
    else if (fence) {
      lines.shift();
      found.push(codeView(takeWhile((next) => !FENCE.test(next)).map((next) => unindented(next, fence[1].length)).join("\n"), say));
      lines.shift();
    } else if (item) {
      const tag = item[2] ? "ol" : "ul";
      const isInside = (next) => !next.trim() || next.search(/\S/) > item[1].length + 1;
      const own = [lines.shift().slice(item[0].length), ...takeWhile(isInside).map((next) => unindented(next, item[0].length))];
      if (found.at(-1)?.localName !== tag) found.push(el(tag, { start: item[2] }));
      found.at(-1).append(el("li", { value: item[2] }, nested(own)));
    } else if (HEADING.test(line)) found.push(el("h3", {}, inline(lines.shift().replace(HEADING, ""))));
    else if (line.startsWith("> ")) found.push(el("blockquote", {}, nested(takeWhile((next) => /^>( |$)/.test(next)).map((next) => next.slice(2)))));
    else if (isTable()) found.push(table(takeWhile((next) => next.startsWith("|")).join("\n"), []));
    else {
      const paragraph = el("p", {}, inline(lines.shift()));
      while (lines[0]?.trim() && !isTable() && ![FENCE, ITEM, HEADING].some((start) => start.test(lines[0]))) paragraph.append(el("br"), ...inline(lines.shift()));
      found.push(paragraph);
    }
  }
  return found;
}

function codeView(code, say) {
  const block = el("pre", {}, code);
  const onclick = async ({ target }) => {
    try {
      await navigator.clipboard.writeText(code);
    } catch {
      getSelection().selectAllChildren(block); // a page without HTTPS has no clipboard
      if (!document.execCommand("copy")) return;
    }
    target.textContent = say.copied;
    setTimeout(() => (target.textContent = say.copy), 2000);
  };
  return el("div", { class: "code" }, el("button", { type: "button", onclick }, say.copy), block);
}

function sourceView(source, number, say) {
  const place = [source.title, source.section].filter(Boolean).join(" › ");
  const label = source.kind === "document" ? place + (source.page ? ` (${say.page} ${source.page})` : "") : say[source.kind];
  const heading = [el("span", { class: "number" }, `${number}`), label];
  if (!source.text) return el("p", { class: "source" }, heading);
  const quoted = el("blockquote", {}, source.text.split(/(```\n[^]*?\n```)|\n\n/).filter(Boolean).map((block) => passageBlock(block, source.support, say)));
  const ontoggle = ({ target }) => target.open && target.scrollIntoView({ block: "nearest" });
  return el("details", { class: "source", ontoggle }, el("summary", {}, heading), quoted, source.url && link(source.url, say.visit));
}

function passageBlock(block, support, say) {
  if (FENCE.test(block)) return markdown(block, say)[0];
  return TABLE.test(block) ? table(block, support) : el("p", {}, marked(block, support));
}

function table(block, support) {
  const rows = block.trim().split("\n").filter((_, index) => index !== 1).map((line, index) => {
    const cells = line.trim().replace(/(?<!\\)\|$/, "").split(/(?<!\\)\|/).slice(1).map((cell) => el(index ? "td" : "th", {}, inline(cell.trim().replaceAll("\\|", "|"))));
    return el("tr", { class: support.includes(line) && "marked" }, cells);
  });
  return el("div", { class: "table", tabindex: 0 }, el("table", {}, rows));
}

function marked(text, support) {
  const line = support.find((line) => line && text.includes(line));
  if (!line) return inline(text);
  const start = text.indexOf(line);
  return [...marked(text.slice(0, start), support), el("mark", {}, inline(line)), ...marked(text.slice(start + line.length), support)];
}

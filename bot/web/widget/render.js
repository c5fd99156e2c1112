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

const INLINE = /`([^`]+)`|\*\*(.+?)\*\*|!?\[([^\]]+)\]\((https?:\/\/[^\s)]+)\)| ?\[(\d{1,2})\]|(https?:\/\/[!-~]*[\w/])/g;
const TABLE = /^\|.*\n\|[ :]*---/;
const ITEM = /^\s*(?:[-*•]|(\d{1,3})[.)])\s+(.*)/;

function inline(text) {
  const nodes = [];
  let shown = 0;
  for (const match of text.matchAll(INLINE)) {
    const [whole, code, bold, label, target, citation, address] = match;
    nodes.push(text.slice(shown, match.index));
    if (code) nodes.push(el("code", {}, code));
    else if (bold) nodes.push(el("strong", {}, bold));
    else if (citation) nodes.push(el("sup", {}, citation));
    else nodes.push(link(target ?? address, label ?? address));
    shown = match.index + whole.length;
  }
  return [...nodes, text.slice(shown)];
}

// Paragraphs, lists, tables, code, bold and web links. An image becomes a link, so that nothing is fetched.
function markdown(text) {
  return text.split(/^```.*\n?/m).flatMap((part, index) => (index % 2 ? el("pre", {}, part.trimEnd()) : prose(part)));
}

function prose(text) {
  return text.split("\n\n").flatMap((block) => (TABLE.test(block) ? table(block, []) : blocks(block)));
}

function blocks(text) {
  const found = [];
  let open = null;
  for (const line of text.split("\n")) {
    const item = line.match(ITEM);
    const tag = !line.trim() ? null : !item ? "p" : item[1] ? "ol" : "ul";
    if (!tag) open = null;
    else if (open?.localName !== tag) found.push((open = el(tag, { start: item?.[1] })));
    else if (!item) open.append(el("br"));
    open?.append(...(item ? [el("li", {}, inline(item[2]))] : inline(line)));
  }
  return found;
}

function sourceView(source, number, say) {
  const place = [source.title, source.section].filter(Boolean).join(" › ");
  const label = source.kind === "document" ? place + (source.page ? ` (${say.page} ${source.page})` : "") : say[source.kind];
  const heading = [el("span", { class: "number" }, `${number}`), label];
  if (!source.text) return el("p", { class: "source" }, heading);
  const quoted = el("blockquote", {}, source.text.split("\n\n").map((block) => passageBlock(block, source.support)));
  const ontoggle = ({ target }) => target.open && target.scrollIntoView({ block: "nearest" });
  return el("details", { class: "source", ontoggle }, el("summary", {}, heading), quoted, source.url && link(source.url, say.visit));
}

function passageBlock(block, support) {
  return TABLE.test(block) ? table(block, support) : el("p", {}, marked(block, support));
}

function table(block, support) {
  const rows = block.trim().split("\n").filter((_, index) => index !== 1).map((line, index) => {
    const cells = line.split(/(?<!\\)\|/).slice(1, -1).map((cell) => el(index ? "td" : "th", {}, inline(cell.trim().replaceAll("\\|", "|"))));
    return el("tr", { class: support.includes(line) && "marked" }, cells);
  });
  return el("table", {}, rows);
}

function marked(text, support) {
  const line = support.find((line) => line && text.includes(line));
  if (!line) return inline(text);
  const start = text.indexOf(line);
  return [...marked(text.slice(0, start), support), el("mark", {}, inline(line)), ...marked(text.slice(start + line.length), support)];
}

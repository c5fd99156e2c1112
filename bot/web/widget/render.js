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
  attach: "M20 11l-8 8a5 5 0 0 1-7-7l8-8a3.3 3.3 0 0 1 5 5l-8 8a1.7 1.7 0 0 1-2.5-2.5l7-7",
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
  const blocks = typeof content === "string" ? el("p", { dir: directionOf(content) }, content) : content;
  return el("div", { class: "bubble" }, speaker && el("span", { class: "unseen" }, speaker), blocks);
}

const RIGHT_TO_LEFT = /[\p{Script=Arabic}\p{Script=Hebrew}]/u;

// Words are counted, because dir="auto" goes by the first letter, and an Arabic sentence may start with a Latin name.
function directionOf(text) {
  const words = text.split(/\s+/).filter((word) => /\p{L}/u.test(word));
  if (!words.length) return null;
  return 2 * words.filter((word) => RIGHT_TO_LEFT.test(word)).length >= words.length ? "rtl" : "ltr";
}

const ERRORS = { 401: "signedOut", 403: "notAllowed", 413: "tooLong", 429: "tooFast" };

function failure(error, say, otherwise, retry) {
  const text = filled(say[ERRORS[error.status] ?? otherwise], { origin: location.origin });
  return el("p", { class: "failure", role: "alert" }, text, " ", retry && el("button", { type: "button", onclick: retry }, say.retry));
}

const INLINE = new RegExp([
  /(?<ticks>`+)(?<code>.+?)\k<ticks>/,
  /\*\*(?<bold>.+?)\*\*/,
  /(?<![\w*])\*(?<italic>[^\s*](?:[^*]*[^\s*])?)\*(?![\w*])/,
  /!?\[(?<label>[^\]]+)\]\((?<target>(?:https?:\/\/|mailto:)(?:[^\s()]|\([^\s()]*\))+)\)/,
  /(?:^| )(?<citation>(?:\[[1-9]\d?\])+)/, // as in items[1], one with no space before it is text
  /(?<address>https?:\/\/[!-~]*[\w/])/,
].map((kind) => kind.source).join("|"), "g");
const TABLE = /^\|.*\n\|[ :]*---/;
const ITEM = /^( *)(?:[-*•]|(\d{1,3})[.)]) +/;
const FENCE = /^( *)```/;
const HEADING = /^#{1,6} +/;
const MAX_DEPTH = 8; // lists within lists

function inline(text, isLabel = false) {
  const nodes = [];
  let shown = 0;
  for (const match of text.matchAll(INLINE)) {
    const { code, bold, italic, label, target, citation, address } = match.groups;
    nodes.push(text.slice(shown, match.index));
    if (code) nodes.push(el("code", {}, code));
    else if (bold || italic) nodes.push(el(bold ? "strong" : "em", {}, inline(bold ?? italic, isLabel)));
    else if (citation) nodes.push(...citation.match(/\d+/g).map((number) => el("sup", {}, number)));
    else nodes.push(isLabel ? match[0] : link(target ?? address, label ? inline(label, true) : address));
    shown = match.index + match[0].length;
  }
  return [...nodes, text.slice(shown)];
}

// Paragraphs, headings, lists, quotes, tables, code and links. An image becomes a link, so that nothing is fetched.
function markdown(text, say, depth = 0) {
  const [lines, blocks] = [text.split("\n"), []];
  const takeWhile = (test) => lines.splice(0, lines.findIndex((line) => !test(line)) >>> 0);
  const nested = (itemLines) => (depth < MAX_DEPTH ? markdown(itemLines.join("\n"), say, depth + 1) : itemLines.join(" "));
  const isTable = () => TABLE.test(lines.slice(0, 2).join("\n"));
  const unindented = (line, by) => line.replace(new RegExp(`^ {0,${by}}`), "");
  while (lines.length) {
    const [line] = lines;
    const [fence, item] = [line.match(FENCE), line.match(ITEM)];
    if (!line.trim()) lines.shift();
    else if (fence) {
      lines.shift();
      blocks.push(codeView(takeWhile((next) => !FENCE.test(next)).map((next) => unindented(next, fence[1].length)).join("\n"), say));
      lines.shift();
    } else if (item) {
      const tag = item[2] ? "ol" : "ul";
      const isInside = (next) => !next.trim() || next.search(/\S/) > item[1].length + 1;
      const itemLines = [lines.shift().slice(item[0].length), ...takeWhile(isInside).map((next) => unindented(next, item[0].length))];
      if (blocks.at(-1)?.localName !== tag) blocks.push(el(tag, { start: item[2] }));
      blocks.at(-1).append(el("li", { value: item[2] }, nested(itemLines)));
    } else if (HEADING.test(line)) blocks.push(el("h3", {}, inline(lines.shift().replace(HEADING, ""))));
    else if (line.startsWith("> ")) blocks.push(el("blockquote", {}, nested(takeWhile((next) => /^>( |$)/.test(next)).map((next) => next.slice(2)))));
    else if (isTable()) blocks.push(table(takeWhile((next) => next.startsWith("|")).join("\n"), []));
    else {
      const paragraph = el("p", {}, inline(lines.shift()));
      while (lines[0]?.trim() && !isTable() && ![FENCE, ITEM, HEADING].some((start) => start.test(lines[0]))) paragraph.append(el("br"), ...inline(lines.shift()));
      blocks.push(paragraph);
    }
  }
  for (const block of depth ? [] : blocks) block.dir = directionOf(plainText(block)) ?? "";
  return blocks;
}

function codeView(code, say) {
  const block = el("pre", { dir: "ltr" }, code);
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

const MAX_UNFOLDED_CHARACTERS = 700; // A longer quotation is folded.
const MAX_OPENING_CHARACTERS = 200; // A card shows this much of its page until it is opened.

// A long quotation is folded, and the list of other pages becomes cards that open in place.
function answerView(answer, say) {
  const blocks = markdown(answer.text, say);
  const lastList = blocks.findLastIndex((block) => block.localName === "ol");
  const pages = answer.suggestions.slice(blocks[lastList]?.start - 1);
  const isListed = pages.length > 0 && pages.length === blocks[lastList]?.children.length && lastList >= blocks.length - 2;
  if (isListed) blocks[lastList] = el("ol", { class: "cards", start: blocks[lastList].start }, pages.map((page) => card(page, say)));
  const start = blocks.findIndex(isBoldLine); // the quotation's page and heading
  if (start < 0 || blocks.some((block) => block.querySelector("sup"))) return blocks; // an LLM's answer is read whole
  // What the bot says after the quotation, such as a question to the customer, must stay out of the fold.
  const quoted = answer.sources.reduce((count, source) => count + 1 + markdown(source.text, say).length, 0);
  const end = quoted ? start + quoted : isListed ? lastList - 1 : blocks.length - 1;
  if (end <= start || !(quoted || answer.suggestions.length)) return blocks;
  const shown = answer.suggestions[0];
  const section = [...blocks.slice(start, end), shown?.url && el("p", {}, link(shown.url, say.visit))].filter(Boolean);
  const quotation = el("div", { class: shown && "unsure" }, folded(section, say));
  return [...blocks.slice(0, start), quotation, ...blocks.slice(end)];
}

function isBoldLine(block) {
  return block.firstElementChild?.localName === "strong" && block.textContent === block.firstElementChild.textContent;
}

function folded(blocks, say) {
  const section = el("div", { class: "section" }, blocks);
  if (section.textContent.length <= MAX_UNFOLDED_CHARACTERS) return section;
  const fold = (isFolded) => {
    section.classList.toggle("folded", isFolded);
    [toggle.textContent, toggle.ariaExpanded] = [isFolded ? say.showMore : say.showLess, `${!isFolded}`];
  };
  const toggle = el("button", { type: "button", class: "more", onclick: () => fold(toggle.ariaExpanded === "true") });
  section.addEventListener("focusin", ({ target }) => target.matches(":focus-visible") && fold(false)); // a hidden link has been tabbed to
  fold(true);
  return [section, toggle];
}

function card(page, say) {
  const content = markdown(page.text, say);
  const opening = content.map(plainText).join(" ").replace(/\s+/g, " ").trim().slice(0, MAX_OPENING_CHARACTERS);
  const label = [page.title, page.section.split(" > ").at(-1)].filter(Boolean).join(" › ");
  const ontoggle = ({ target }) => target.open && target.scrollIntoView({ block: "nearest" });
  const summary = el("summary", { dir: directionOf(opening) }, el("strong", {}, label), el("span", {}, opening));
  return el("li", {}, el("details", { ontoggle }, summary, el("div", { class: "section" }, content, page.url && el("p", {}, link(page.url, say.visit)))));
}

// The text of rendered Markdown, with its items, cells and lines kept apart.
function plainText(node) {
  if (node.nodeType === Node.TEXT_NODE) return node.data;
  if (node.localName === "button") return "";
  const isTableRow = node.localName === "tr";
  const text = Array.from(node.childNodes, plainText).join(isTableRow ? " · " : "");
  return node.matches("p, li, br, h3, pre, tr") ? `${text}${isTableRow ? ";" : ""} ` : text;
}

// Each source that the text cites by number. A quotation names its sections, so its page is listed only once.
function listedSources({ text, sources }) {
  return sources.filter((source, index) => text.includes("[1]") || index === sources.findIndex(({ path }) => path === source.path));
}

function sourceView(source, number, say) {
  const place = [source.title, source.section].filter(Boolean).join(" › ");
  const label = source.kind === "document" ? [el("bdi", {}, place), source.page && ` (${say.page} ${source.page})`] : [say[source.kind]];
  const heading = [el("span", { class: "number" }, `${number}`), ...label];
  if (!source.text) return el("p", { class: "source" }, heading);
  const quoted = el("blockquote", { dir: directionOf(source.text) }, source.text.split(/(```\n[^]*?\n```)|\n\n/).filter(Boolean).map((block) => passageBlock(block, source.support, say)));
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

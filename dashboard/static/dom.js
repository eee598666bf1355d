// Building the page. Every string becomes a text node, so no name from a run is ever read as HTML.

import { number, sentences } from "shadowatt/format.js";

export const find = (selector) => document.querySelector(selector);

/** `element("p.quiet", "text", child)`. Children that are null or false are left out. */
export function element(kind, ...children) {
  const [tag, ...classes] = kind.split(".").filter(Boolean);
  const node = document.createElement(tag);
  node.classList.add(...classes);
  node.append(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return node;
}

export function withAttributes(node, attributes) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return node;
}

export const option = (text, value = text) => withAttributes(element("option", text), { value });

/** The run's sentences set names between backticks. */
export function paragraphs(kind, texts) {
  const parts = (text) => text.split(/`([^`]+)`/).map((part, at) => (at % 2 ? element("code", part) : part));
  return texts.map((text) => element(kind, parts(sentences(text))));
}

/** Changes only what differs, which keeps the reader's focus, selection and scrolling on a live page. */
export function update(node, ...children) {
  morph(node, element("div", children));
}

function morph(node, fresh) {
  const [present, wanted] = [[...node.childNodes], [...fresh.childNodes]];
  for (const surplus of present.slice(wanted.length)) surplus.remove();
  wanted.forEach((child, index) => {
    const old = present[index];
    if (!old) node.append(child);
    else if (old.isEqualNode(child)) return;
    else if (!(old instanceof Element) || old.nodeName !== child.nodeName) old.replaceWith(child);
    else {
      for (const name of old.getAttributeNames()) if (!child.hasAttribute(name)) old.removeAttribute(name);
      for (const { name, value } of child.attributes) old.setAttribute(name, value);
      morph(old, child);
    }
  });
}

/** Fills a card's last `div`, and hides a card that has nothing to show. */
export function showCard(selector, ...content) {
  const parts = content.flat(Infinity).filter(Boolean);
  find(selector).hidden = !parts.length;
  update(find(`${selector} > div`), parts);
}

// Buttons name their action and hold its value, since `update` may give a button another meaning.
const actions = { fold };
export const onAction = (name, act) => (actions[name] = act);
export const action = (name, value, ...label) =>
  withAttributes(element("button.link", label), { "data-action": name, "data-value": JSON.stringify(value) });

document.addEventListener("click", (event) => {
  const [button, link] = ["[data-action]", "a[href^='#']"].map((selector) => event.target.closest(selector));
  if (button) actions[button.dataset.action](JSON.parse(button.dataset.value), button);
  if (link) {
    event.preventDefault(); // The fragment holds the view.
    goTo(find(link.getAttribute("href")));
  }
});

export function goTo(node, block = "start") {
  node.scrollIntoView({ block });
  (node.matches("[tabindex]") ? node : node.querySelector("h2")).focus({ preventScroll: true });
}

function fold(_, button) {
  button.closest(".card").classList.toggle("unfolded");
}

/**
 * Each column is `[heading, class, row => content]`. Rows past the first `shown` are behind a button, but are
 * always printed. A `total` above the number of rows is mentioned.
 */
export function table(columns, rows, { total = rows.length, shown = Infinity, classOf = () => "" } = {}) {
  const heads = columns.map(([heading, kind]) => element(`th.${kind}`, heading));
  // Where its columns have no room, a table repeats the heading in each cell.
  const cellsOf = (row) =>
    columns.map(([heading, kind, content]) =>
      withAttributes(element(`td.${kind}`, content(row)), { "data-heading": heading }),
    );
  const isFolded = (row, index) => index >= shown && !classOf(row);
  const lines = rows.map((row, index) => element(`tr.${isFolded(row, index) ? "folded" : classOf(row)}`, cellsOf(row)));
  const parts = [element("thead", element("tr", heads)), element("tbody", lines)];
  const listing = element("div.listing", element(columns.length > 3 ? "table.many" : "table", parts));
  const labels = [element("span.more", `Show all ${number(rows.length)}`), element("span.fewer", "Show fewer")];
  return [
    withAttributes(listing, { style: `--columns: ${columns.length}` }),
    rows.some(isFolded) && element("p.fold", action("fold", null, labels)),
    total > rows.length && element("p.quiet", `${number(rows.length)} of ${number(total)} are listed here.`),
  ];
}

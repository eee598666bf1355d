// A square for each node, coloured by its meter against the model. To a keyboard it is one list.

import { element, find, update, withAttributes } from "shadowatt/dom.js";
import { count, percent, power, signed } from "shadowatt/format.js";

// The least gap of each shade, from the highest down.
const SHADES = [
  [0.2, "high-3", "over +20 %"],
  [0.1, "high-2", "+10 %"],
  [0.05, "high-1", "+5 %"],
  [-0.05, "even", "as the model"],
  [-0.1, "low-1", "−5 %"],
  [-0.2, "low-2", "−10 %"],
  [-Infinity, "low-3", "under −20 %"],
];

const shadeOf = ({ gap }) => SHADES.find(([least]) => gap >= least)?.[1] ?? "unmetered";
export const gapOf = ({ gap }) => signed(100 * gap, percent);

function describe(node) {
  if (Number.isNaN(node.gap)) return `${node.name} has no reading in this period.`;
  const powers = `${power(node.metered_w)} metered, ${power(node.model_w)} in the model`;
  return `${node.name}: ${powers} (${gapOf(node)}), at ${percent(100 * node.load, 0)} load.`;
}

export class NodeMap {
  #box = find("#map");
  #nodes = []; // In the order of the squares.
  #pointed = 0;

  constructor(onOpen) {
    const indexOf = ({ target }) => Number(target.dataset.index ?? NaN);
    this.#box.onmouseover = (event) => indexOf(event) >= 0 && this.#read(indexOf(event));
    this.#box.onclick = (event) => indexOf(event) >= 0 && onOpen(this.#nodes[indexOf(event)].name);
    this.#box.onfocus = () => this.#point(this.#pointed);
    this.#box.onkeydown = (event) => {
      const row = getComputedStyle(this.#cell(this.#pointed).parentNode).gridTemplateColumns.split(" ").length;
      const moves = { ArrowRight: 1, ArrowLeft: -1, ArrowDown: row, ArrowUp: -row, End: Infinity, Home: -Infinity };
      if (event.key in moves) {
        this.#point(this.#pointed + moves[event.key]);
        this.#cell(this.#pointed).scrollIntoView({ block: "nearest" });
      } else if (["Enter", " "].includes(event.key)) onOpen(this.#nodes[this.#pointed].name);
      else return;
      event.preventDefault();
    };
  }

  /** `groups` are pairs of a name and its nodes. */
  show(groups, alerted) {
    this.#nodes = groups.flatMap(([, nodes]) => nodes);
    let index = 0;
    const cell = (node) =>
      withAttributes(element(`i.cell.${shadeOf(node)}.${alerted.has(node.name) ? "alerted" : ""}`), {
        id: `node-${index}`,
        role: "option",
        "aria-label": node.name,
        "data-index": index++,
      });
    const group = ([name, nodes]) => [
      groups.length > 1 && element("p.quiet", `${name}, ${count(nodes.length, "node")}`),
      withAttributes(element("div.cells", nodes.map(cell)), { role: "group", "aria-label": name }),
    ];
    const pixels = Math.min(Math.max(Math.sqrt(170_000 / this.#nodes.length), 7), 34);
    this.#box.style.setProperty("--cell", `${Math.floor(pixels)}px`);
    update(this.#box, groups.map(group));
    const key = (shade, text) => element("span", element(`i.cell.${shade}`), text);
    update(
      find("#map-key"),
      SHADES.toReversed().map(([, shade, text]) => key(shade, text)),
      this.#nodes.some(({ gap }) => Number.isNaN(gap)) && key("unmetered", "no reading"),
      alerted.size > 0 && key("alerted", "open alert"),
    );
  }

  select(name) {
    const index = this.#nodes.findIndex((node) => node.name === name);
    this.#box.querySelector("[aria-selected]")?.removeAttribute("aria-selected");
    if (index < 0) return;
    this.#cell(index).ariaSelected = true;
    this.#point(this.#box.matches(":focus-visible") ? this.#pointed : index);
  }

  #cell = (index) => find(`#node-${index}`);

  #point(index) {
    this.#cell(this.#pointed)?.classList.remove("pointed");
    this.#pointed = Math.min(Math.max(index, 0), this.#nodes.length - 1);
    this.#cell(this.#pointed).classList.add("pointed");
    this.#box.setAttribute("aria-activedescendant", `node-${this.#pointed}`);
    this.#read(this.#pointed);
  }

  #read(index) {
    find("#map-readout").textContent = describe(this.#nodes[index]);
  }
}

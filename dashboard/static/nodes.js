// Which nodes? The map, those furthest from the model, and the history of one.

import { recall, remember } from "shadowatt/address.js";
import { alertShades } from "shadowatt/alerts.js";
import { action, find, goTo, onAction, table, update } from "shadowatt/dom.js";
import { count, power } from "shadowatt/format.js";
import { floatsOf } from "shadowatt/lines.js";
import { NodeMap, gapOf } from "shadowatt/node-map.js";
import { Plot, area, axis, line, rightAxis, timeAxis } from "shadowatt/plot.js";
import { HOUR_MS, period } from "shadowatt/time.js";

const FURTHEST = 6;
const LINES = ["metered_w", "model_w", "load"];

export class Nodes {
  #map = new NodeMap((name) => this.open(name));
  #nodes = [];
  #view; // The overview and the range.
  #loaded = {};
  #turn = 0;

  constructor(source, onZoom, onError) {
    Object.assign(this, { source, onError, plot: new Plot(find("#node-chart"), { onZoom }) });
    onAction("node", (name) => this.open(name, true));
    const search = find("#node-search");
    search.onsubmit = (event) => {
      event.preventDefault();
      const typed = search.elements.node.value.trim().toLowerCase();
      const like = this.#nodes.filter(({ name }) => name.toLowerCase().includes(typed));
      const found = like.find(({ name }) => name.toLowerCase() === typed) ?? (like.length === 1 && like[0]);
      const problem = like.length ? `${count(like.length, "node")} have that in their names.` : "No node has that name.";
      search.querySelector("output").value = found ? "" : problem;
      if (found) this.open(found.name, true);
    };
  }

  /** Gives the measured points of each host group. The rows are hourly, so a live page loads them that often. */
  async show(overview, range) {
    this.#view = [overview, range];
    const hours = (range ?? [0, overview.now_ms]).map((ms) => Math.floor(ms / HOUR_MS));
    const key = [...hours, overview.finished, overview.alerts.count].join();
    if (key !== this.#loaded.key) {
      const map = await this.source.nodeMap(range);
      if (this.#view[1] !== range) return this.#loaded.map?.points;
      this.#loaded = { key, map };
    }
    const { map } = this.#loaded;
    for (const card of find("#nodes").querySelectorAll(".card")) card.hidden = !map;
    update(find("#nodes-extent"), map ? extentOf(map) : "No hour of this range has ended yet.");
    if (map) {
      this.#showMap(map, overview.alerts.open.rows);
      await this.#showHistory();
    }
    return map?.points;
  }

  open(name, goThere = false) {
    remember({ node: name });
    if (goThere) goTo(find("#node-chart"), "center");
    else find("#node").scrollIntoView({ block: "nearest" });
    this.#showHistory().catch(this.onError);
  }

  #showMap(map, openAlerts) {
    const [metered, model, load] = LINES.map((key) => floatsOf(map[key]));
    const nodes = map.names.map((name, at) => {
      return { name, metered_w: metered[at], model_w: model[at], load: load[at], gap: metered[at] / model[at] - 1 };
    });
    const groups = map.groups.map(([name, numbers]) => [name, numbers.map((number) => nodes[number])]);
    this.#map.show(groups, new Set(openAlerts.map(({ node }) => node).filter(Boolean)));
    const distance = ({ gap }) => (Number.isNaN(gap) ? -1 : Math.abs(gap));
    this.#nodes = nodes.toSorted((a, b) => distance(b) - distance(a));
    const columns = [
      ["Node", "prose", ({ name }) => action("node", name, name)],
      ["Mean power", "number", ({ metered_w }) => power(metered_w)],
      ["Against the model", "number", gapOf],
    ];
    update(find("#furthest"), table(columns, this.#nodes.slice(0, FURTHEST).filter(({ gap }) => !Number.isNaN(gap))));
  }

  async #showHistory() {
    const [turn, [overview, range], loaded] = [(this.#turn += 1), this.#view, this.#loaded];
    const name = recall("node") ?? this.#nodes[0]?.name;
    this.#map.select(name);
    if (loaded.name !== name) Object.assign(loaded, { histories: await this.source.nodeHistory(name, range), name });
    if (turn !== this.#turn) return;
    const { histories } = loaded;
    update(find("#node h3"), `${name}, hour by hour`);
    await this.plot.show(() => historyChart(overview, histories, name, range));
  }
}

const extentOf = ({ begin_ms, end_ms, is_cut }) =>
  `Means from ${period(begin_ms, end_ms)}${is_cut ? ", the latest hours of a longer period" : ""}.`;

function historyChart({ alerts, now_ms }, histories, name, range) {
  const number = histories?.names.indexOf(name) ?? -1;
  if (number < 0) return { traces: [], absent: "The run has no hours of this node in this range." };
  const { ends_ms, begin_ms, end_ms, is_cut } = histories;
  const x = ends_ms.map((ms, at) => Math.round((ms + (ends_ms[at - 1] ?? begin_ms)) / 2));
  const [metered, model, load] = LINES.map((key) => {
    const values = [...floatsOf(histories[key]).subarray(number * x.length, (number + 1) * x.length)];
    return { x, y: values.map((value) => (Number.isNaN(value) ? null : key === "load" ? 100 * value : value)) };
  });
  const shown = range && !is_cut ? range : [begin_ms, end_ms];
  const own = alerts.rows.filter(({ node }) => node === name);
  return {
    traces: [
      { ...area("CPU load", load, "grey", "%"), yaxis: "y2" },
      line("Model", model, "green", "W", { width: 2 }),
      line("Meter", metered, "ink", "W", { width: 1.5 }),
    ],
    layout: {
      xaxis: timeAxis(shown),
      yaxis: axis("Power (W)", { rangemode: "tozero" }),
      yaxis2: rightAxis("CPU load (%)", { range: [0, 200], tickmode: "array", tickvals: [0, 50, 100] }),
      shapes: alertShades(own, shown, now_ms),
    },
    caption: [...own.slice(0, 3).map(({ message }) => `Alert: ${message}.`), is_cut && extentOf(histories)].filter(Boolean).join(" "),
  };
}

// One chart: Plotly's drawing, under a legend of our own that wraps on a phone and works by keyboard.

import { element, update, withAttributes } from "shadowatt/dom.js";
import { second, ticks, zone } from "shadowatt/time.js";

const PALETTE = ["blue", "orange", "green", "purple", "red", "sky"];
const DASHES = ["solid", "dash", "dot"];
const PIXELS_A_TICK = 85;

export const canDrag = matchMedia("(pointer: fine)").matches; // A finger on a chart must scroll the page.
export const plotlyLoaded = new Promise((resolve) => addEventListener("load", resolve));

export const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
export const nthColour = (index) => PALETTE[index % PALETTE.length];
export const nthDash = (index) => DASHES[Math.floor(index / PALETTE.length) % DASHES.length];

/** Plotly reads tags and entities in every label. */
export const asLabel = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

export function line(label, points, colourName, unit, { dash = "solid", width = 1.5, ...more } = {}) {
  // A value between two gaps would not show as a line.
  const isLone = (value, at) => value != null && points.y[at - 1] == null && points.y[at + 1] == null;
  const size = width > 0 && points.y.some(isLone) ? points.y.map((value, at) => (isLone(value, at) ? 5 : 0)) : 0;
  return {
    ...points,
    label,
    swatch: dash,
    mode: size ? "lines+markers" : "lines",
    line: { color: colour(colourName), width, dash },
    marker: { color: colour(colourName), size, line: { width: 0 }, opacity: 1 },
    hovertemplate: `%{y:,.5~r} ${asLabel(unit)}`,
    ...more,
  };
}

export const area = (label, points, colourName, unit) =>
  line(label, points, colourName, unit, { width: 1.25, fill: "tozeroy", fillcolor: `${colour(colourName)}24` });

export function band(label, low, high, unit) {
  const edge = (points, more) => line(label, points, "sky", unit, { width: 0, swatch: "band", ...more });
  return [edge(low), edge(high, { fill: "tonexty", fillcolor: `${colour("sky")}48` })];
}

export const dots = (label, points, colourName, marker = {}, more = {}) => ({
  ...points,
  label,
  swatch: "point",
  mode: "markers",
  marker: { color: colour(colourName), ...marker },
  ...more,
});

export function axis(title, more = {}) {
  const text = { text: asLabel(title), standoff: 8, font: { size: 12 } };
  const labels = { ticklabelstandoff: 5, ticklabeloverflow: "allow" }; // Anything else has each one measured.
  // Units leave at most four digits, and "9k" beside "W" would be a second prefix.
  const numbers = { exponentformat: "none", separatethousands: true };
  return { title: text, gridcolor: colour("grid"), zeroline: false, fixedrange: true, ...labels, ...numbers, ...more };
}

export const rightAxis = (title, more = {}) =>
  axis(title, { overlaying: "y", side: "right", rangemode: "tozero", showgrid: false, tickmode: "auto", ...more });

/** Plotly's dates know no zone, and would fold back where the clocks change. So time is a number with our labels. */
export const timeAxis = (range) => axis(`Time (${zone.name})`, { type: "linear", range, isTime: true });

const plots = new Set();

export function redrawAll() {
  for (const plot of plots) {
    if (plot.figure.isConnected) plot.draw();
    else plots.delete(plot);
  }
}

export class Plot {
  #chart;
  #shown = new Map(); // The reader's choices, by label.
  #listening = false;
  #width;

  /** `onZoom` gets the range that the reader dragged over, or null after a double click. `onPick` gets a point. */
  constructor(figure, { onZoom, onPick } = {}) {
    Object.assign(this, { figure, onZoom, onPick });
    [this.legend, this.canvas, this.caption] = ["div.legend", "div.plot", "figcaption.quiet"].map((kind) =>
      element(kind),
    );
    figure.append(this.legend, this.canvas, this.caption);
    figure.ariaBusy = true;
    this.legend.onclick = ({ target }) => {
      const button = target.closest("button");
      if (button) this.#shown.set(button.textContent, button.ariaPressed !== "true");
      this.draw();
    };
    new ResizeObserver(() => figure.clientWidth !== this.#width && requestAnimationFrame(() => this.draw())).observe(figure);
    plots.add(this);
  }

  /** `chart()` gives the traces and the layout, and is called again when the colours or the width change. */
  show(chart) {
    this.#chart = chart;
    return this.draw();
  }

  /** Traces with the same `label` are one entry of the legend. `absent` is shown where none has a point. */
  async draw() {
    this.#width = this.figure.clientWidth;
    if (!this.#chart || !this.#width) return;
    const chart = this.#chart();
    const traces = chart.traces.flat().filter((trace) => trace?.x?.length);
    this.figure.classList.toggle("empty", !traces.length);
    this.caption.textContent = traces.length ? (chart.caption ?? "") : chart.absent;
    if (traces.length) await this.#plot(traces, chart.layout);
    this.figure.ariaBusy = false;
  }

  async #plot(traces, layout) {
    const isShown = ({ label, optional }) => this.#shown.get(label) ?? !optional;
    const entries = [...new Map(traces.map((trace) => [trace.label, trace])).values()].map((trace) => {
      const swatch = withAttributes(element(`i.${trace.swatch}`), { style: `color: ${trace.marker.color}` });
      return withAttributes(element("button", swatch, trace.label), { "aria-pressed": isShown(trace) });
    });
    update(this.legend, entries);
    const data = traces.map((trace) => ({ ...trace, name: asLabel(trace.label), visible: isShown(trace) }));
    const { clientWidth: width, clientHeight: height } = this.canvas;
    const config = { displayModeBar: false, doubleClick: false, showTips: false };
    const drawing = Plotly.react(this.canvas, data, this.#styled({ ...layout, width, height }, traces), config);
    // So that it shrinks to whatever a printer's margins leave.
    for (const svg of this.canvas.querySelectorAll(".main-svg")) svg.setAttribute("viewBox", `0 0 ${width} ${height}`);
    await drawing;
    this.#listen();
  }

  #styled(layout, traces) {
    const { isTime, range } = layout.xaxis;
    const times = isTime && {
      range: [...range], // Plotly writes to it.
      ...ticks(range, Math.max((layout.width - 80) / PIXELS_A_TICK, 3)),
      tickangle: 0,
      fixedrange: !this.onZoom,
      hoverformat: "d",
      labelalias: Object.fromEntries([...new Set(traces.flatMap(({ x }) => x))].map((ms) => [ms, second(ms)])),
    };
    return {
      hovermode: "x unified",
      ...layout,
      xaxis: { ...layout.xaxis, ...times },
      font: { family: getComputedStyle(document.body).fontFamily, size: 11, color: colour("quiet") },
      margin: { t: 8, r: layout.yaxis2?.title ? 56 : 22, b: 52, l: 58 }, // Automatic ones draw a chart twice.
      paper_bgcolor: colour("card"),
      plot_bgcolor: colour("card"),
      showlegend: false,
      hoverlabel: { bgcolor: colour("card"), bordercolor: colour("edge"), font: { color: colour("ink") }, namelength: 40 },
      dragmode: canDrag && this.onZoom ? "zoom" : false,
    };
  }

  #listen() {
    if (this.#listening || !this.onZoom) return;
    this.#listening = true;
    // Plotly keeps `dblclick` from the chart, and its own event misses a slow one and one soon after a drag.
    this.canvas.addEventListener("click", ({ detail: clicks }) => {
      if (clicks === 2) this.onZoom(null);
    });
    this.canvas.on("plotly_relayout", (change) => {
      if (!Object.keys(change).some((key) => key.startsWith("xaxis.range"))) return;
      this.onZoom(this.canvas.layout.xaxis.range.map(Math.round));
    });
    this.canvas.on("plotly_click", ({ points, event }) => {
      const isNear = ({ y, yaxis }) => Math.abs(yaxis.d2p(y) + yaxis._offset - event.pointerY) < 14;
      const picked = points.find((point) => point.customdata && isNear(point));
      if (picked) this.onPick(picked.customdata);
    });
  }
}

matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redrawAll);
for (const moment of ["beforeprint", "afterprint"]) {
  addEventListener(moment, () => {
    document.documentElement.classList.toggle("printing", moment === "beforeprint");
    redrawAll();
  });
}

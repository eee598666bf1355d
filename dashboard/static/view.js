// The whole page, for any source of data. It shows only the parts that the run has.

import { remember } from "shadowatt/address.js";
import { rangeOf, showAlerts } from "shadowatt/alerts.js";
import { Bill } from "shadowatt/bill.js";
import { carbonChart, costChart, partsChart, powerChart, tasksChart } from "shadowatt/charts.js";
import { element, find, goTo, onAction, update, withAttributes } from "shadowatt/dom.js";
import { showFigures } from "shadowatt/figures.js";
import { forecastChart, showForecast } from "shadowatt/forecast.js";
import { duration } from "shadowatt/format.js";
import { Nodes } from "shadowatt/nodes.js";
import { Plot, canDrag, plotlyLoaded } from "shadowatt/plot.js";
import { scenarioChart } from "shadowatt/scenario-chart.js";
import { showScenarios } from "shadowatt/scenarios.js";
import { showSweeps } from "shadowatt/sweeps.js";
import { DAY_MS, zone } from "shadowatt/time.js";
import { curveChart, errorChart, fitChart } from "shadowatt/trust-charts.js";
import { showTrust } from "shadowatt/trust.js";
import { Zoom } from "shadowatt/zoom.js";

const hasScenarios = ({ summary }) => Object.keys(summary.scenarios ?? {}).length > 0;
const isMetered = ({ summary }) => summary.readings > 0;

// From the top of the page down: each chart, whether the run has it, and whether it follows the zoom.
const CHARTS = {
  power: [powerChart, () => true, true],
  forecast: [forecastChart, ({ forecast }) => forecast, false],
  tasks: [tasksChart, (_, { site }) => site.largest("running", "queued") > 0, true],
  carbon: [carbonChart, ({ summary }) => summary.carbon_kg != null, true],
  cost: [costChart, ({ summary }) => summary.cost != null, true],
  parts: [partsChart, (_, { site }) => site.values.has("facility") || site.values.has("gpu"), true],
  scenario: [scenarioChart, hasScenarios, true],
  error: [errorChart, isMetered, true],
  fit: [fitChart, isMetered, false],
};

export class View {
  #overview;
  #drawing = 0;

  /** `source` gives the run's lines, nodes and bills. For a range of null, those are of the whole run. */
  constructor(source, onError) {
    this.source = source;
    this.zoom = new Zoom(() => this.#overview && this.#draw().catch(onError));
    const [onZoom, onPick] = [(range) => this.zoom.select(range), (alert) => this.#goToAlert(alert)];
    this.plots = Object.entries(CHARTS).map(([name, [chart, isPresent, zooms]]) => {
      return { plot: new Plot(find(`#${name}-chart`), zooms ? { onZoom, onPick } : {}), chart, isPresent };
    });
    this.curves = new Plot(find("#curve-chart"));
    this.nodes = new Nodes(source, onZoom, onError);
    this.bill = new Bill(source);
    onAction("alert", onPick);
  }

  async show(overview) {
    this.#overview = overview;
    Object.assign(zone, overview.zone);
    const [firstMs, lastMs] = extentOf(overview.summary);
    // An operator's question is about today, and a long run is then not read whole with every window.
    const isLong = this.source.isLive && overview.streamed && !overview.finished && lastMs - firstMs > 2 * DAY_MS;
    this.zoom.setRun([firstMs, lastMs], isLong ? DAY_MS : null);
    for (const show of [showFigures, showAlerts, showForecast, showScenarios, showTrust]) show(overview);
    update(find("#power h3"), isMetered(overview) ? "Measured and predicted power" : "Simulated power");
    find("#zoom").hidden = !overview.summary.start;
    this.#showQuestions(overview);
    find("main").hidden = false;
    await this.#draw();
  }

  #showQuestions(overview) {
    const canAsk = this.source.isLive && overview.streamed && !overview.finished;
    find("#nodes").hidden = !overview.has_nodes;
    find("#bill").hidden = !overview.billed_periods;
    find("#scenarios").hidden = !(canAsk || hasScenarios(overview));
    const link = (part) => withAttributes(element("a", part.querySelector("h2").textContent), { href: `#${part.id}` });
    update(find("#questions"), [...document.querySelectorAll(".question:not([hidden])")].map(link));
  }

  #goToAlert(alert) {
    if (alert.kind === "peak_forecast") return goTo(find("#forecast-chart"), "center");
    const isOfNode = alert.node && this.#overview.has_nodes;
    if (isOfNode) remember({ node: alert.node });
    this.zoom.select(rangeOf(alert, this.#overview.now_ms));
    return goTo(find(isOfNode ? "#node-chart" : "#power-chart"), "center");
  }

  async #draw() {
    const [turn, range, overview] = [(this.#drawing += 1), this.zoom.range, this.#overview];
    const isOvertaken = () => turn !== this.#drawing; // By a later zoom or update.
    find("main").ariaBusy = true;
    const [series] = await Promise.all([this.source.series(range), plotlyLoaded]);
    if (isOvertaken()) return;
    showDetail(series.site);
    for (const each of this.plots) {
      each.hasShown = each.isPresent(overview, series) || (range && each.hasShown); // A zoom moves no card.
      each.plot.figure.closest(".card").hidden = !each.hasShown;
    }
    const { summary } = overview;
    for (const { plot, chart } of this.plots.filter(({ hasShown }) => hasShown)) {
      const whole = extentOf(summary, ...(chart === scenarioChart ? Object.values(summary.scenarios) : []));
      await plot.show(() => chart(overview, series, range ?? whole));
      await new Promise((resolve) => setTimeout(resolve)); // Lets the browser show it, and answer the reader.
      if (isOvertaken()) return;
    }
    await showSweeps(overview);
    const points = overview.has_nodes ? await this.nodes.show(overview, range) : undefined;
    if (isOvertaken()) return;
    await this.curves.show(() => curveChart(overview, points));
    if (overview.billed_periods) await this.bill.show(overview);
    if (!isOvertaken()) find("main").ariaBusy = false;
  }
}

function showDetail({ stepMs, unitMs }) {
  const detail = stepMs > unitMs ? `Means over ${duration(stepMs / 1000)}.` : `Every sample, ${duration(unitMs / 1000)} apart.`;
  update(find("#detail"), detail, canDrag && element("span.hint", " Drag to zoom, and double-click to go back."));
}

function extentOf(site, ...scenarios) {
  return [Date.parse(site.start) || 0, Math.max(...[site, ...scenarios].map(({ end }) => Date.parse(end) || 0))];
}

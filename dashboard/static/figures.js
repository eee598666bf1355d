// The top of the page: which run this is, and its totals.

import { element, find, paragraphs, showCard, table, update } from "shadowatt/dom.js";
import { count, duration, energy, mass, money, number, percent, power } from "shadowatt/format.js";
import { period, zone } from "shadowatt/time.js";

export function showFigures({ name, workload, version, summary, site }) {
  document.title = `${name} · Shadowatt`;
  update(find("#name"), name, summary.synthetic && element("span.tag", "Synthetic data"));
  update(find("#version"), `Shadowatt ${version}`);
  const extent = [
    workload !== name && workload,
    summary.start ? `${period(summary.start, summary.end)} (${zone.name})` : "No window has closed yet",
    site && [count(site.hosts, "host"), count(site.cores, "core"), site.gpus && count(site.gpus, "GPU")].filter(Boolean).join(", "),
  ];
  update(find("#extent"), extent.filter(Boolean).join(" · "));
  update(find("#figures"), summary.start && tiles(summary));
  showClasses(summary);
}

export function showWarnings(warnings) {
  update(find("#warnings"), paragraphs("li", [...new Set(warnings)]));
  find("#warnings").hidden = !warnings.length;
}

function tiles(summary) {
  const { energy_kwh, facility_kwh, carbon_kg, cost, currency } = summary;
  const seconds = (Date.parse(summary.end) - Date.parse(summary.start)) / 1000;
  const boughtKwh = facility_kwh ?? energy_kwh;
  const covered = (what, share) => share < 0.995 && `${what} ${percent(100 * share, 0)} of the run`;
  const perKwh = (amount, decimals, unit) => boughtKwh > 0 && `${number(amount / boughtKwh, decimals)} ${unit}`;
  return [
    tile("Energy", energy(energy_kwh), `over ${duration(seconds)}`),
    facility_kwh != null &&
      tile("With cooling", energy(facility_kwh), energy_kwh > 0 && `a PUE of ${number(facility_kwh / energy_kwh, 2)}`),
    carbon_kg != null &&
      tile("Carbon", mass(carbon_kg), covered("the trace covers", summary.carbon_coverage) || perKwh(1000 * carbon_kg, 0, "gCO₂/kWh")),
    cost != null &&
      tile("Cost", money(cost, currency), covered("prices cover", summary.price_coverage) || perKwh(cost, 3, "a kWh")),
    tile("Peak power", power(summary.peak_power_w), seconds > 0 && `mean ${power((energy_kwh * 3.6e6) / seconds)}`),
    summary.mape_model != null &&
      tile("Model's error", percent(summary.mape_model, 2), `over ${count(summary.readings, "reading")}`),
  ];
}

function tile(heading, quantity, remark) {
  const [amount, ...unit] = quantity.split(" ");
  const figure = element("p.amount", amount, " ", element("small", unit.join(" ")));
  return element("div.card", element("h3", heading), figure, element("p.quiet", remark));
}

function showClasses(summary) {
  const rows = Object.entries(summary.classes ?? {}).map(([name, figures]) => ({ ...figures, name }));
  const columns = [
    ["Class", "brief", (row) => row.name],
    ["Submitted", "number", (row) => number(row.submitted)],
    ["Completed", "number", (row) => number(row.completed)],
    ["Mean time to finish", "number", (row) => duration(row.completion_mean_s)],
    ["Longest", "number", (row) => duration(row.completion_max_s)],
  ];
  showCard("#classes", rows.some((row) => row.name !== "general") && table(columns, rows));
}

// The latest forecast with its band, and how earlier ones did.

import { element, find, showCard, table, update } from "shadowatt/dom.js";
import { WATTS, energy, mass, money, number, percent, power, unitFor } from "shadowatt/format.js";
import { Lines } from "shadowatt/lines.js";
import { axis, band, colour, line, timeAxis } from "shadowatt/plot.js";
import { HOUR_MS, minute } from "shadowatt/time.js";

const FIRST_HORIZONS = ["1", "3", "6", "12"];

export function showForecast({ forecast, summary, finished }) {
  showScores(summary.forecast ?? {});
  if (!forecast) return;
  const hours = Math.round((forecast.times_ms.at(-1) - forecast.issued_ms) / HOUR_MS);
  update(find("#forecast h3"), finished ? `The last forecast, ${hours} h ahead` : `The next ${hours} h`);
  const figures = [
    ["Expected peak", power(forecast.peak_power_w), `at ${minute(forecast.peak_ms)}`],
    ["Energy", energy(forecast.energy_kwh)],
    forecast.carbon_kg != null && ["Carbon", mass(forecast.carbon_kg)],
    forecast.cost != null && ["Cost", money(forecast.cost, summary.currency)],
  ];
  const entry = ([name, value, remark]) =>
    element("div", element("dt", name), element("dd", value, remark && element("small", remark)));
  update(find("#forecast dl"), figures.filter(Boolean).map(entry));
}

export function forecastChart({ forecast, alerts }) {
  const { issued_ms, times_ms, contracted_peak_w } = forecast;
  const past = Lines.decode(forecast.past);
  const { unit, size } = unitFor(Math.max(forecast.peak_power_w, past.largest("predicted")), WATTS);
  const ahead = (key) => ({ x: times_ms, y: forecast[key].map((watts) => (watts == null ? null : watts / size)) });
  const range = [Math.min(past.timeOf(0), issued_ms), times_ms.at(-1)];
  const limit = { x: range, y: range.map(() => contracted_peak_w / size) };
  const [label, name] = past.values.has("measured") ? ["Measured", "measured"] : ["Simulated", "predicted"];
  const issue = { type: "line", yref: "paper", x0: issued_ms, x1: issued_ms, y0: 0, y1: 1 };
  return {
    traces: [
      line(label, past.points(name, size, alerts.outages), "ink", unit, { width: 1.25 }),
      band("90 % band", ahead("power_low"), ahead("power_high"), unit),
      line("Forecast", ahead("power"), "blue", unit, { width: 2.25 }),
      contracted_peak_w && line("Contracted peak", limit, "red", unit, { dash: "dash" }),
    ],
    layout: {
      xaxis: timeAxis(range),
      yaxis: axis(`Power (${unit})`),
      shapes: [{ ...issue, line: { color: colour("grey"), width: 1, dash: "dot" } }],
    },
    caption: `Issued at ${minute(issued_ms)}, from what was known then.`,
  };
}

function showScores(byHours) {
  const rows = Object.entries(byHours)
    .filter(([hours, { mape }]) => mape != null && (FIRST_HORIZONS.includes(hours) || hours % 24 === 0))
    .sort(([a], [b]) => a - b);
  const columns = [
    ["Ahead", "brief", ([hours, { warming_up }]) => [`${hours} h`, warming_up && element("small", "still learning")]],
    ["Its error (MAPE)", "number", ([, { mape }]) => percent(mape)],
    ["Error of assuming no change", "number", ([, { mape_persistence }]) => percent(mape_persistence)],
    ["Within the 90 % band", "number", ([, { coverage }]) => percent(coverage, 0)],
    ["Forecasts", "number", ([, { forecasts }]) => number(forecasts)],
  ];
  const unmetered = rows[0]?.[1].against === "model" && element("p.quiet", "With no meter, these are against the model.");
  showCard("#forecast-scores", rows.length > 0 && [table(columns, rows), unmetered]);
}

// The site's lines over time. Each chart is made from the run's overview, its series and the time range in view.

import { alertMarks, alertShades } from "shadowatt/alerts.js";
import { GRAMS, WATTS, count, power, unitFor } from "shadowatt/format.js";
import { area, axis, band, dots, line, rightAxis, timeAxis } from "shadowatt/plot.js";

export const NO_SAMPLES = "There are no samples in this range.";

export function powerChart({ alerts, now_ms }, { site }, range) {
  const { unit, size } = unitFor(site.largest("predicted", "measured"), WATTS);
  const points = (name) => site.points(name, size);
  const ofSite = alerts.rows.filter(({ node }) => !node);
  const absurd = absurdMarks(site);
  return {
    traces: [
      band("90 % interval", points("low"), points("high"), unit),
      line("Uncalibrated", points("uncalibrated"), "orange", unit, { width: 1.25, optional: true }),
      line("Predicted", points("predicted"), "sky", unit, { width: 3.25 }),
      line("Model alone", points("model"), "green", unit, { width: 1.25 }),
      line("Measured", site.points("measured", size, alerts.outages), "ink", unit, { width: 1 }),
      alertMarks(ofSite, range),
      absurd,
    ],
    layout: {
      xaxis: timeAxis(range),
      yaxis: axis(`Power (${unit})`),
      yaxis2: { overlaying: "y", range: [0, 1], visible: false, fixedrange: true },
      shapes: alertShades(ofSite, range, now_ms),
    },
    caption: absurd.x.length ? `${count(absurd.x.length, "mark")} at the edge: the meter was off the scale there.` : "",
    absent: NO_SAMPLES,
  };
}

function absurdMarks(site) {
  const { x, y } = site.points("absurd");
  const watts = y.filter((value) => value != null);
  const isHigh = watts.map((value) => value > site.largest("measured", "predicted"));
  return dots(
    "Off the scale",
    { x: x.filter((_, index) => y[index] != null), y: isHigh.map((high) => (high ? 0.92 : 0.03)) },
    "purple",
    { size: 10, symbol: isHigh.map((high) => (high ? "triangle-up" : "triangle-down")) },
    { yaxis: "y2", text: watts.map(power), hovertemplate: "%{text}" },
  );
}

export function tasksChart(_, { site }, range) {
  return {
    traces: [area("Running", site.points("running"), "blue", "tasks"), line("Queued", site.points("queued"), "orange", "tasks")],
    layout: { xaxis: timeAxis(range), yaxis: axis("Tasks", { rangemode: "tozero" }) },
    absent: NO_SAMPLES,
  };
}

export function carbonChart(_, { site }, range) {
  const { unit, size } = unitFor(site.largest("emission") * 10, GRAMS);
  const [rate, intensity] = [`${unit}CO₂/h`, "gCO₂/kWh"];
  return {
    traces: [
      area("Emission", site.points("emission", size), "green", rate),
      line("Grid intensity", site.points("intensity"), "ink", intensity, { width: 1.25, yaxis: "y2" }),
    ],
    layout: { xaxis: timeAxis(range), yaxis: axis(`Emission (${rate})`), yaxis2: rightAxis(`Intensity (${intensity})`) },
    absent: NO_SAMPLES,
  };
}

export function costChart({ summary }, { site }, range) {
  const [rate, price] = ["h", "kWh"].map((each) => (summary.currency ? `${summary.currency}/${each}` : `per ${each}`));
  return {
    traces: [
      area("Cost", site.points("cost"), "purple", rate),
      line("Price", site.points("price"), "ink", price, { width: 1.25, yaxis: "y2" }),
    ],
    layout: { xaxis: timeAxis(range), yaxis: axis(`Cost (${rate})`), yaxis2: rightAxis(`Price (${price})`) },
    absent: "There is no price for this range.",
  };
}

export function partsChart(_, { site }, range) {
  const { unit, size } = unitFor(site.largest("facility", "predicted"), WATTS);
  const hosts = site.values.has("model") ? "model" : "predicted";
  return {
    traces: [
      area("Whole facility", site.points("facility", size), "orange", unit),
      area("IT equipment", site.points(hosts, size), "blue", unit),
      area("GPUs", site.points("gpu", size), "green", unit),
    ],
    layout: { xaxis: timeAxis(range), yaxis: axis(`Power (${unit})`) },
    absent: NO_SAMPLES,
  };
}

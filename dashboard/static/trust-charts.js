// The model beside what was measured: its error over time, its curves, and the site's readings.

import { WATTS, count, duration, number, power, unitFor } from "shadowatt/format.js";
import { floatsOf } from "shadowatt/lines.js";
import { axis, dots, line, nthColour, timeAxis } from "shadowatt/plot.js";

const NO_READINGS = "The meter has no readings in this range.";

export function errorChart({ alerts }, { site, errors }, range) {
  const points = (name) => errors.points(name, 1, alerts.outages);
  const absurd = site.values.has("absurd") ? " Readings that are off the scale count only in the totals." : "";
  return {
    traces: [
      line("Uncalibrated", points("uncalibrated"), "orange", "%"),
      line("Model alone", points("model"), "green", "%"),
      line("Prediction", points("twin"), "sky", "%"),
    ],
    layout: { xaxis: timeAxis(range), yaxis: axis("MAPE (%)", { rangemode: "tozero" }) },
    caption: `Means over ${duration(errors.stepMs / 1000)}.${absurd}`,
    absent: NO_READINGS,
  };
}

/** `measured` has points by host group, where nodes have meters. */
export function curveChart({ site, summary }, measured = {}) {
  const { rows, count: total } = site?.curves ?? { rows: [], count: 0 };
  const traces = rows.flatMap(({ groups, configured_w, learned_w }, index) => {
    const names = groups.length > 2 ? `${groups[0]} and ${number(groups.length - 1)} more` : groups.join(", ");
    const curve = (kind, watts, style) =>
      line(`${names}: ${kind}`, { x: [...watts.keys()], y: watts }, nthColour(index), "W", style);
    const all = (key) => groups.flatMap((name) => (Object.hasOwn(measured, name) ? [...floatsOf(measured[name][key])] : []));
    const points = { x: all("load").map((load) => 100 * load), y: all("metered_w") };
    return [
      dots(`${names}: measured`, points, nthColour(index), { size: 4, opacity: 0.22 }, { hoverinfo: "skip" }),
      curve("configured", configured_w, { dash: "dot" }),
      learned_w && curve("learned", learned_w, { width: 2.25 }),
    ];
  });
  const [givenW, learnedW] = site?.overhead_w ?? [];
  const remarks = [
    Object.keys(measured).length && "Each point is one node's mean over an hour.",
    site?.gpus && "The curves leave out GPUs, so nodes that have some get no points.",
    summary.calibration === "off" && !summary.learned_from && "Calibration is off, so nothing is learned.",
    learnedW !== givenW && `Beside the hosts, the twin finds ${power(learnedW)} of constant load (${power(givenW)} configured).`,
    total > rows.length && `These are the ${rows.length} most common of ${count(total, "curve")}.`,
  ];
  return {
    traces,
    layout: { xaxis: axis("CPU load (%)", { range: [-1, 101] }), yaxis: axis("Power (W)", { rangemode: "tozero" }) },
    caption: remarks.filter(Boolean).join(" "),
    absent: "The twin has no topology yet.",
  };
}

export function fitChart(_, { site }) {
  const { unit, size } = unitFor(site.largest("model", "measured"), WATTS);
  const [model = [], measured = []] = ["model", "measured"].map((name) => site.values.get(name));
  const known = [...measured.keys()].filter((index) => !Number.isNaN(model[index] + measured[index]));
  const [x, y] = [model, measured].map((watts) => known.map((index) => watts[index] / size));
  const ends = known.length ? [Math.min(...x), Math.max(...x)] : [];
  const hovertemplate = `%{y:,.5~r} ${unit} where the model gives %{x:,.5~r} ${unit}<extra></extra>`;
  return {
    traces: [
      dots("Measured", { x, y }, "blue", { size: 4, opacity: 0.35 }, { hovertemplate }),
      line("A perfect model", { x: ends, y: ends }, "ink", unit, { width: 1 }),
    ],
    layout: { hovermode: "closest", xaxis: axis(`Model alone (${unit})`), yaxis: axis(`Meter (${unit})`) },
    caption: `Each point is the site's mean over ${duration(site.stepMs / 1000)}, with the curves of that time.`,
    absent: NO_READINGS,
  };
}

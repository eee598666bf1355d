// The scenarios' power over time, and each sweep as a curve of saving against waiting.

import { NO_SAMPLES } from "shadowatt/charts.js";
import { element, find } from "shadowatt/dom.js";
import { WATTS, duration, energy, signed, unitFor } from "shadowatt/format.js";
import { Plot, asLabel, axis, colour, dots, line, nthColour, nthDash, timeAxis } from "shadowatt/plot.js";
import { scenariosOf } from "shadowatt/scenarios.js";
import { minute } from "shadowatt/time.js";

const SHOWN_AT_FIRST = 6;

export function scenarioChart({ summary, idle_tails }, { scenarios: lines }, range) {
  const { unit, size } = unitFor(lines.largest(...lines.values.keys()), WATTS);
  const scenarios = scenariosOf(summary);
  const references = [...new Set(scenarios.map(({ reference }) => reference.folder))];
  const wide = { width: 3.5, opacity: 0.55 };
  const idling = (folder) => {
    const tail = idle_tails[folder];
    const ends = scenarios.filter((each) => [each.reference.folder, `scenarios/${each.name}`].includes(folder));
    const x = tail ? [tail.from_ms, Math.max(...ends.map(({ end }) => Date.parse(end)))] : [];
    return line("Idle until the other ends", { x, y: x.map(() => tail.power_w / size) }, "grey", unit, { dash: "dot", width: 2 });
  };
  const changed = ({ name }, index) => {
    const style = { width: 1.25, dash: nthDash(index), optional: index >= SHOWN_AT_FIRST };
    return line(name, lines.points(`scenarios/${name}`, size), nthColour(index), unit, style);
  };
  const forks = scenarios.filter(({ start }) => start !== summary.start);
  return {
    traces: [
      references.map((folder) => line("Unchanged site", lines.points(folder, size), "grey", unit, wide)),
      scenarios.map(changed),
      Object.keys(idle_tails).map(idling),
    ],
    layout: { xaxis: timeAxis(range), yaxis: axis(`Power (${unit})`) },
    caption: forks.map(({ name, start }) => `${name} forked at ${minute(start)}.`).join(" "),
    absent: NO_SAMPLES,
  };
}

const sweepPlots = new Map();

export async function showSweeps({ summary: { sweeps = {}, scenarios } }) {
  find("#sweeps").hidden = !Object.keys(sweeps).length;
  for (const [name, plot] of sweepPlots) {
    if (!Object.hasOwn(sweeps, name) && sweepPlots.delete(name)) plot.figure.parentNode.remove();
  }
  for (const name of Object.keys(sweeps).filter((each) => !sweepPlots.has(each))) {
    sweepPlots.set(name, new Plot(element("figure")));
    find("#sweeps").append(element("div.card", element("h3", `The sweep ${name}`), sweepPlots.get(name).figure));
  }
  for (const [name, plot] of sweepPlots) await plot.show(() => sweepChart(sweeps[name], scenarios));
}

function sweepChart(all, scenarios) {
  const members = all.filter(({ saving_kwh }) => saving_kwh != null);
  const { unit, size } = unitFor(Math.max(...members.map(({ saving_kwh }) => Math.abs(saving_kwh))), ["kWh", "MWh"]);
  const waitOf = ({ scenario }) => scenarios[scenario].difference.wait_mean_s ?? 0;
  const longest = Math.max(...members.map((member) => Math.abs(waitOf(member))));
  const [seconds, timeUnit] = longest > 10_800 ? [3600, "h"] : longest > 180 ? [60, "min"] : [1, "s"];
  const valuesOf = ({ values }) => asLabel(Object.values(values).join(", "));
  const pointsOf = (some) => ({ x: some.map((each) => waitOf(each) / seconds), y: some.map((each) => each.saving_kwh / size) });
  const marks = (label, some, colourName) => {
    // A saving is a difference with the other sign.
    const ranges = some.map((each) => scenarios[each.scenario].ranges?.energy_kwh ?? [-each.saving_kwh, -each.saving_kwh]);
    const reach = (end) => some.map(({ saving_kwh }, at) => Math.abs(saving_kwh + ranges[at][end]) / size);
    return dots(label, pointsOf(some), colourName, { size: 9 }, {
      mode: "markers+text",
      text: some.map((each) => ` ${valuesOf(each)}`),
      textposition: "top right",
      textfont: { color: colour("ink") },
      cliponaxis: false,
      error_y: { array: reach(0), arrayminus: reach(1), color: colour(colourName), thickness: 1, width: 3 },
      hovertext: some.map((each) => `${asLabel(each.scenario)}: saves ${energy(each.saving_kwh)}, wait ${signed(waitOf(each), duration)}`),
      hoverinfo: "text",
    });
  };
  const best = members.filter(({ unbeaten }) => unbeaten).sort((a, b) => waitOf(a) - waitOf(b));
  return {
    traces: [
      line("Unbeaten", pointsOf(best), "blue", unit, { mode: "lines", hovertemplate: "", hoverinfo: "skip" }),
      marks("Unbeaten", best, "blue"),
      marks("Another saves more with no longer wait", members.filter(({ unbeaten }) => !unbeaten), "grey"),
    ],
    layout: {
      hovermode: "closest",
      xaxis: axis(`Longer mean wait (${timeUnit})`, { rangemode: "tozero" }),
      yaxis: axis(`Energy saved (${unit})`, { rangemode: "tozero" }),
    },
    caption: `Each point is a value of ${Object.keys(all[0]?.values ?? {}).join(", ")}, with its 90 % range.`,
    absent: "None of its scenarios can be compared yet.",
  };
}

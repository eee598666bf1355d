// Each sweep as a curve of what its scenarios save against what they cost the site's users.

import { element, find } from "shadowatt/dom.js";
import { unitFor } from "shadowatt/format.js";
import { Plot, asLabel, axis, colour, dots, line } from "shadowatt/plot.js";

const plots = new Map();

export async function showSweeps({ summary }) {
  const sweeps = summary.sweeps ?? {};
  find("#sweeps").hidden = !Object.keys(sweeps).length;
  for (const [name, plot] of plots) {
    if (!Object.hasOwn(sweeps, name) && plots.delete(name)) plot.figure.parentNode.remove();
  }
  for (const name of Object.keys(sweeps).filter((each) => !plots.has(each))) {
    plots.set(name, new Plot(element("figure")));
    find("#sweeps").append(element("div.card", element("h3", `The sweep ${name}`), plots.get(name).figure));
  }
  for (const [name, plot] of plots) {
    const members = sweeps[name].map(({ scenario }) => ({ ...summary.scenarios[scenario], name: scenario }));
    await plot.show(() => sweepChart(members, summary.currency));
  }
}

const largest = (members, key) => Math.max(...members.map(({ difference }) => Math.abs(difference[key] ?? 0)));

/** The axes are those by which the twin marks a scenario as unbeaten. A deferral saves what it follows. */
function savingAxis(members, currency) {
  const { defer } = members[0].scenario;
  const [title, key, units] = !defer
    ? ["Energy saved", "energy_kwh", ["kWh", "MWh"]]
    : defer.follow === "price"
      ? ["Cost saved", "cost", [currency ?? "money"]]
      : ["Carbon saved", "carbon_kg", ["kg", "t"]];
  return { title, key, ...unitFor(largest(members, key), units) };
}

/** Where all wait alike, as under caps on a site with room, they differ in how much they slow the jobs. */
function delayAxis(members) {
  if (members.every(({ wait_mean_s }) => wait_mean_s === members[0].wait_mean_s)) {
    return { title: "More slowdown", key: "slowdown_mean", unit: "factor", size: 1 };
  }
  const seconds = largest(members, "wait_mean_s");
  const [size, unit] = seconds > 10_800 ? [3600, "h"] : seconds > 180 ? [60, "min"] : [1, "s"];
  return { title: "Longer mean wait", key: "wait_mean_s", unit, size };
}

function sweepChart(all, currency) {
  const saving = savingAxis(all, currency);
  const members = all.filter(({ difference }) => difference[saving.key] != null);
  const delay = delayAxis(members);
  const pointsOf = (some) => ({
    x: some.map(({ difference }) => (difference[delay.key] ?? 0) / delay.size),
    y: some.map(({ difference }) => -difference[saving.key] / saving.size),
  });
  const marks = (label, some, colourName) => {
    const reach = (end) =>
      some.map(({ difference, ranges }) => Math.abs(ranges?.[saving.key]?.[end] - difference[saving.key]) / saving.size || 0);
    const more = {
      mode: "markers+text",
      text: some.map(({ swept }) => ` ${asLabel(Object.values(swept).join(", "))}`),
      textposition: "top right",
      textfont: { color: colour("ink") },
      cliponaxis: false,
      error_y: { array: reach(0), arrayminus: reach(1), color: colour(colourName), thickness: 1, width: 3 },
      hovertext: some.map(({ name }) => asLabel(name)),
      hovertemplate: `%{hovertext} saves %{y:,.4~r} ${asLabel(saving.unit)}<extra></extra>`,
    };
    return dots(label, pointsOf(some), colourName, { size: 9 }, more);
  };
  const [best, beaten] = [true, false].map((is) => members.filter(({ unbeaten }) => unbeaten === is));
  const [xaxis, yaxis] = [delay, saving].map(({ title, unit }) => axis(`${title} (${unit})`, { rangemode: "tozero" }));
  return {
    traces: [
      line("Unbeaten", pointsOf(best), "blue", saving.unit, { mode: "lines", hovertemplate: "", hoverinfo: "skip" }),
      marks("Unbeaten", best, "blue"),
      marks("Beaten by another, or losing work", beaten, "grey"),
    ],
    layout: { hovermode: "closest", xaxis, yaxis },
    caption: `Each point is a value of ${Object.keys(all[0].swept).join(", ")}, with its 90 % range.`,
    absent: "None of its scenarios can be compared yet.",
  };
}

// The scenarios' power over time.

import { NO_SAMPLES } from "shadowatt/charts.js";
import { WATTS, unitFor } from "shadowatt/format.js";
import { axis, line, nthColour, nthDash, timeAxis } from "shadowatt/plot.js";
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

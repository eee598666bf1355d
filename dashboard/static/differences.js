// The table of scenarios, each beside the unchanged site.

import { element, find, table, update } from "shadowatt/dom.js";
import { duration, energy, mass, number, percent, power, signed } from "shadowatt/format.js";

/** A difference as `shown` gives it, and its range where the ends differ. */
function withRange(scenario, key, shown) {
  const [low, high] = (scenario.ranges?.[key] ?? []).map(shown);
  return [shown(scenario.difference[key]), low !== high && element("small.range", `${low} to ${high}`)];
}

const relative = (key, format) => (scenario) => {
  const before = scenario.reference[key];
  const share = (change) => signed(change == null || !before ? null : (100 * change) / before, percent);
  return [...withRange(scenario, key, share), element("small", format(scenario[key]))];
};
const absolute = (key, format) => (scenario) => [
  ...withRange(scenario, key, (change) => signed(change, format)),
  element("small", format(scenario[key])),
];

const COLUMNS = [
  ["Scenario", "prose", ({ name, scenario }) => [element("b", name), element("small", changesOf(scenario))]],
  ["Energy", "number", relative("energy_kwh", energy)],
  ["Carbon", "number", relative("carbon_kg", mass)],
  ["Peak power", "number", relative("peak_power_w", power)],
  ["Mean wait", "number", absolute("wait_mean_s", duration)],
  ["Slowdown", "number", absolute("slowdown_mean", (factor) => number(factor, 2))],
  ["Last finish", "number", (scenario) => withRange(scenario, "finish_time_s", (s) => signed(s, duration))],
  ["Tasks done", "number", absolute("tasks_completed", number)],
];

export function showDifferences({ summary }) {
  const scenarios = Object.entries(summary.scenarios ?? {}).map(([name, figures]) => ({ ...figures, name }));
  const remarks = (key, kind) =>
    [...new Set(scenarios.flatMap((scenario) => scenario[key]))].map((text) => {
      const names = scenarios.filter((scenario) => scenario[key].includes(text)).map(({ name }) => name);
      return element(kind, `${names.join(", ")}: ${text}.`);
    });
  update(
    find("#differences"),
    scenarios.length > 0 && [
      table(COLUMNS, scenarios),
      ...remarks("warnings", "p.quiet.caveat"),
      element(
        "p.quiet",
        "Each is the difference from the unchanged site over the same time, above its 90 % range and the scenario's own figure.",
      ),
      ...remarks("notes", "p.quiet"),
    ],
  );
}

function changesOf({ hosts, set = {}, scale = {}, topology, carbon, controls, policy, contention }) {
  const named = (kind, given) => given && (typeof given === "string" ? `${kind} ${given}` : `its own ${kind}`);
  const changes = [
    ...Object.entries(set).map(([path, value]) => `${path} = ${JSON.stringify(value)}`),
    ...Object.entries(scale).map(([path, factor]) => `${path} × ${factor}`),
    hosts && `on ${hosts.join(", ")}`,
    named("topology", topology),
    typeof carbon === "number" ? `grid at ${carbon} gCO₂/kWh` : named("grid", carbon),
    named("controls", controls),
    named("policy", policy),
    named("contention", contention),
  ];
  return changes.filter(Boolean).join(", ") || "no change";
}

// What if? Each answer as a sentence, and all of them in a table beside the unchanged site.

import { element, paragraphs, showCard, table } from "shadowatt/dom.js";
import { duration, energy, mass, money, number, percent, power, sentences, signed } from "shadowatt/format.js";

const LEAST_PADDING = 0.0005; // As a share of the energy. Less than this rounds to nothing.

const bySweep = (a, b) => a.sweep && a.sweep === b.sweep && Object.values(a.swept)[0] - Object.values(b.swept)[0];

/** Oldest first, so that a new scenario changes no other's place or colour. A sweep's members are in its order. */
export function scenariosOf({ scenarios = {} }) {
  return Object.entries(scenarios)
    .map(([name, figures]) => ({ ...figures, name }))
    .sort((a, b) => a.start.localeCompare(b.start) || bySweep(a, b) || a.name.localeCompare(b.name));
}

export function showScenarios({ summary }) {
  const scenarios = scenariosOf(summary);
  showCard("#answers", scenarios.map(answer));
  const notes = [...new Set(scenarios.flatMap((scenario) => scenario.notes))].map((text) => {
    const names = scenarios.filter((scenario) => scenario.notes.includes(text)).map(({ name }) => name);
    return element("li", names.length < scenarios.length ? `${names.join(", ")}: ${text}.` : sentences(text));
  });
  const key = "Each cell gives the difference over the same time, its 90 % range, and the scenario's own figure.";
  const classOf = ({ warnings }) => (warnings.length ? "warned" : "");
  showCard(
    "#differences",
    scenarios.length > 0 && [
      table(columnsFor(scenarios, summary.currency), scenarios, { classOf }),
      element("ul.quiet", element("li", key), notes),
    ],
  );
}

function answer(scenario) {
  const texts = [
    element("p", sentences(scenario.sentence ?? `its energy differs by ${shareOf(scenario, "energy_kwh")(scenario.difference.energy_kwh)}`)),
    paragraphs("p.quiet.padding", paddingOf(scenario)),
    paragraphs("p.caveat", scenario.warnings),
  ];
  return element("div.answer", element("h3", scenario.name), element("div", texts));
}

/** The side that ends first idles until the other has ended, so that both cover the same time. */
function paddingOf({ energy_kwh, padding_kwh, reference, difference }) {
  const paddingKwh = padding_kwh - reference.padding_kwh;
  if (energy_kwh == null || Math.abs(paddingKwh) < LEAST_PADDING * reference.energy_kwh) return [];
  const idler = paddingKwh < 0 ? "the unchanged site" : "this scenario";
  return [
    `the difference of ${signed(difference.energy_kwh, energy)} is ${signed(difference.energy_kwh - paddingKwh, energy)} ` +
      `until each has done its work, and ${signed(paddingKwh, energy)} while ${idler} then idles`,
  ];
}

const shareOf = ({ reference }, key) => (change) =>
  signed(change == null || !reference[key] ? null : (100 * change) / Math.abs(reference[key]), percent);

/** A difference as `shown` gives it, and its range where the ends differ. */
function withRange(scenario, key, shown) {
  const [low, high] = (scenario.ranges?.[key] ?? []).map(shown);
  return [shown(scenario.difference[key]), low !== high && element("small.range", element("span", low), " ", element("span", `to ${high}`))];
}

function columnsFor(scenarios, currency) {
  const column = (heading, key, format, shown = () => (change) => signed(change, format)) =>
    scenarios.some(({ difference }) => difference[key] != null) && [
      heading,
      "number",
      (scenario) => [withRange(scenario, key, shown(scenario, key)), key in scenario && element("small", format(scenario[key]))],
    ];
  const differs = (key) => scenarios.some(({ difference }) => difference[key]);
  const name = ({ name, scenario, warnings }) => [
    element(warnings.length ? "b.caveat" : "b", name),
    element("small", changesOf(scenario)),
  ];
  return [
    ["Scenario", "prose", name],
    column("Energy", "energy_kwh", energy, shareOf),
    column("With cooling", "facility_kwh", energy, shareOf),
    column("Carbon", "carbon_kg", mass, shareOf),
    column("Cost", "cost", (cost) => money(cost, currency), shareOf),
    column("Peak power", "peak_power_w", power, shareOf),
    column("Mean wait", "wait_mean_s", duration),
    column("Slowdown", "slowdown_mean", (factor) => number(factor, 2)),
    column("Last finish", "finish_time_s", duration),
    differs("tasks_completed") && column("Tasks done", "tasks_completed", number),
    differs("power_cycles") && column("Power cycles", "power_cycles", number),
  ].filter(Boolean);
}

function changesOf({ name, member_of, swept, hosts, set = {}, scale = {}, topology, controls, ...others }) {
  const words = (value) => {
    if (typeof value !== "object") return value;
    return Object.entries(value).flatMap(([key, each]) => (each == null ? [] : `${key} ${words(each)}`)).join(", ");
  };
  const own = (kind, given) => given && (typeof given === "string" ? `${kind} ${given}` : `its own ${kind}`);
  const changes = [
    ...Object.entries(set).map(([path, value]) => `${path} = ${JSON.stringify(value)}`),
    ...Object.entries(scale).map(([path, factor]) => `${path} × ${factor}`),
    hosts && `on ${hosts.join(", ")}`,
    own("topology", topology),
    own("controls", controls),
    ...Object.entries(others).map(([key, value]) => value != null && words(value) !== "" && `${key}: ${words(value)}`),
  ];
  return changes.filter(Boolean).join("; ") || "no change";
}

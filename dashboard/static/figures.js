// The top of the page: which run this is, and its totals.

import { element, find, update } from "shadowatt/dom.js";
import { count, duration, energy, mass, minute, number, percent, power, sentence } from "shadowatt/format.js";

export function showFigures({ name, workload, version, summary, site }) {
  document.title = `${name} · Shadowatt`;
  update(find("#name"), name, summary.synthetic && element("span.tag", "Synthetic data"));
  update(find("#version"), `Shadowatt ${version}`);
  const seconds = (Date.parse(summary.end) - Date.parse(summary.start)) / 1000;
  const extent = [
    workload !== name && workload,
    summary.start ? `${minute(summary.start)} to ${minute(summary.end)} UTC` : "No window has closed yet",
    site && `${count(site.hosts, "host")}, ${count(site.cores, "core")}`.replaceAll(" ", "\u00a0"),
  ];
  update(find("#extent"), extent.filter(Boolean).join(" · "));
  update(
    find("#figures"),
    card("Energy", energy(summary.energy_kwh), seconds > 0 && `over ${duration(seconds)}`),
    card("Carbon", mass(summary.carbon_kg), summary.start && carbonRemark(summary)),
    card(
      "Peak power",
      power(summary.peak_power_w),
      seconds > 0 && `mean ${power((summary.energy_kwh * 3.6e6) / seconds)}`,
    ),
    errorCard(summary),
  );
}

export function showWarnings(warnings) {
  update(
    find("#warnings"),
    [...new Set(warnings)].map((text) => element("li", `${sentence(text)}.`)),
  );
  find("#warnings").hidden = !warnings.length;
}

function figure(heading, quantity, remark) {
  const [amount, unit] = quantity.split(" ");
  return [
    element("h2", heading),
    element("p.amount", amount, unit && element("small", unit)),
    element("p.quiet", remark),
  ];
}

const card = (...content) => element("div.card", figure(...content));

function carbonRemark({ carbon_kg, carbon_coverage, energy_kwh }) {
  if (carbon_kg == null) return "no carbon trace";
  if (carbon_coverage < 0.995) return `the trace covers ${percent(100 * carbon_coverage, 0)} of the run`;
  return energy_kwh > 0 && `${number((1000 * carbon_kg) / energy_kwh)} gCO₂/kWh`;
}

function errorCard(summary) {
  const scores = [
    ["Twin", summary.mape, "Each prediction is made before the readings of its window are seen"],
    ["Model alone", summary.mape_model, "Without the correction from the meter. What-if answers rest on this"],
    ["Uncalibrated", summary.mape_uncalibrated, "The topology as it was given"],
    ["Persistence", summary.mape_persistence, "Repeating the last reading of the previous window"],
  ];
  const worst = Math.max(...scores.map(([, mape]) => mape ?? 0)) || 1;
  const bars = scores.flatMap(([name, mape, meaning]) => {
    const [label, bar] = [Object.assign(element("span", name), { title: meaning }), element("i")];
    bar.style.width = `${(100 * (mape ?? 0)) / worst}%`;
    return [label, bar, element("b", percent(mape, 2))];
  });
  const remark = summary.readings ? `over ${count(summary.readings, "reading")}` : "no meter readings";
  const scored = summary.mape != null && element("div.bars", bars);
  return Object.assign(
    element("div.card", element("div", figure("Error (MAPE)", percent(summary.mape, 2), remark)), scored),
    { id: "mape" },
  );
}

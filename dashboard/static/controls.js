// The caps and throttles that the twin was told of.

import { action, element, showCard, table } from "shadowatt/dom.js";
import { energy, number, percent, power, sentences } from "shadowatt/format.js";
import { minute } from "shadowatt/time.js";

const HOST_COLUMNS = [
  ["Hosts", "prose", (row) => row.hosts],
  ["Cap", "number", (row) => power(row.cap_watts)],
  ["Throttle", "number", (row) => percent(row.throttle_pct, 0)],
  ["Mean power", "number", (row) => power(row.power_draw)],
  ["Frequency", "number", (row) => percent(100 * row.freq_scale, 0)],
  ["Saturated", "number", (row) => number(row.saturated)],
];

export function showControls({ capped, controls, summary }, canChange) {
  const columns = [
    ["From", "brief", (control) => minute(control.time_ms)],
    ["Hosts", "prose", (control) => control.hosts],
    ["Control", "prose", (control) => [wordsFor(control), control.why && element("small", sentences(control.why))]],
    canChange && ["", "number", ({ in_force, targets }) => in_force && action("undo", targets, "Undo")],
  ];
  const list = (heading, kinds, { rows, count: total }) =>
    total > 0 && [element("h4", heading), table(kinds, rows, { total, shown: 6 })];
  showCard(
    "#caps",
    list("Controls", columns.filter(Boolean), controls),
    list("At the latest sample", HOST_COLUMNS, capped),
    summary.saturated_host_hours > 0 &&
      element(
        "p.quiet",
        `For ${number(summary.saturated_host_hours, 2)} host-hours even the lowest frequency left hosts above their cap. ` +
          `Clipping at the cap hides ${energy(summary.hidden_energy_kwh)}.`,
      ),
  );
}

function wordsFor({ kind, caps_w, gpu_cap_w, throttle_pct }) {
  if (kind === "gpu_cap") return `A cap of ${power(gpu_cap_w)} on each GPU`;
  if (kind === "cap") return `A cap of ${caps_w.map(power).join(" or ")}`;
  return kind === "throttle" ? `A throttle of ${throttle_pct} %` : "Undone: the topology's own cap, and no throttle";
}

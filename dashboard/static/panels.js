// The page's lists: alerts, caps, classes, what was set aside, and notes.

import { element, find, table, update } from "shadowatt/dom.js";
import { count, duration, energy, minute, number, percent, power, sentence } from "shadowatt/format.js";

const ALERT_KINDS = {
  spike: "Spike",
  shift: "Shift",
  meter_silent: "Silent meter",
  meter_stuck: "Stuck meter",
  control_not_followed: "Control not followed",
  node_high: "High node",
  node_low: "Low node",
  node_silent: "Silent node",
};

export function showPanels(overview) {
  showAlerts(overview.alerts);
  show("#caps", caps(overview));
  show("#classes", classes(overview.summary));
  show("#set-aside", setAside(overview));
  show("#notes", notes(overview.summary));
}

function show(panel, content) {
  const parts = content.filter(Boolean);
  find(panel).hidden = !parts.length;
  update(find(`${panel} > div`), parts);
}

function showAlerts({ rows, count: total }) {
  const columns = [
    ["From (UTC)", "brief", (alert) => minute(alert.timestamp)],
    ["Kind", "brief", (alert) => ALERT_KINDS[alert.kind] ?? alert.kind],
    ["What happened", "prose", ({ node, message }) => (message.startsWith(node) ? message : sentence(message))],
  ];
  update(find("#alerts summary"), count(total, "alert"));
  show("#alerts", [total > 0 && table(columns, rows, total)]);
}

function caps({ capped, controls, summary }) {
  const hostColumns = [
    [
      "Hosts",
      "prose",
      ({ first_host, hosts }) => (hosts > 1 ? `${first_host} and ${number(hosts - 1)} more` : first_host),
    ],
    ["Cap", "number", (row) => power(row.cap_watts)],
    ["Throttle", "number", (row) => percent(row.throttle_pct, 0)],
    ["Mean power", "number", (row) => power(row.power_draw)],
    ["Frequency", "number", (row) => percent(100 * row.freq_scale, 0)],
    ["Saturated", "number", (row) => number(row.saturated)],
  ];
  const controlColumns = [
    ["From (UTC)", "brief", (control) => minute(control.timestamp)],
    ["Host", "prose", (control) => control.node ?? "All hosts"],
    [
      "Control",
      "number",
      ({ cap_watts, throttle_pct }) => (cap_watts ? `cap of ${power(cap_watts)}` : `throttle of ${throttle_pct} %`),
    ],
  ];
  return [
    ...(capped.count ? [element("h3", "At the latest sample"), table(hostColumns, capped.rows, capped.count)] : []),
    ...(controls.count ? [element("h3", "Controls"), table(controlColumns, controls.rows, controls.count)] : []),
    summary.saturated_host_hours > 0 &&
      element(
        "p.quiet",
        `For ${number(summary.saturated_host_hours, 2)} host-hours even the lowest frequency left hosts above their cap. ` +
          `Clipping at the cap hides ${energy(summary.hidden_energy_kwh)}.`,
      ),
  ];
}

function classes(summary) {
  const rows = Object.entries(summary.classes ?? {}).map(([name, figures]) => ({ ...figures, name }));
  const columns = [
    ["Class", "brief", (row) => row.name],
    ["Submitted", "number", (row) => number(row.submitted)],
    ["Completed", "number", (row) => number(row.completed)],
    ["Mean time to finish", "number", (row) => duration(row.completion_mean_s)],
    ["Longest", "number", (row) => duration(row.completion_max_s)],
  ];
  return [rows.some((row) => row.name !== "general") && table(columns, rows)];
}

function setAside({ summary, rejected }) {
  const tally = (what, counts = {}) => Object.entries(counts).map(([why, total]) => [what, why, total]);
  const rows = [
    ...tally("Tasks skipped", summary.skipped_reasons),
    ...tally("Tasks terminated", summary.terminated_reasons),
    ["Tasks delayed", "they came after their window had closed", summary.tasks_late],
    ["Tasks left out", "they lie outside the run", summary.tasks_outside],
    ["Readings left out", "they lie outside the run", summary.readings_outside],
    ["Readings not scored", "they are not above 0 W", summary.readings_ignored],
    ...tally("Records rejected", rejected.sources).map(([what, source, total]) => [what, `from ${source}`, total]),
  ].filter(([, , total]) => total > 0);
  const columns = [
    ["What", "text", (row) => row[0]],
    ["Why", "text", (row) => row[1]],
    ["Number", "number", (row) => number(row[2])],
  ];
  const recordColumns = [
    ["Where", "prose", (record) => [record.source, element("small", record.position)]],
    ["Reason", "prose", (record) => [record.reason, element("small", element("code", record.payload))]],
  ];
  const completed = `${count(summary.tasks_completed ?? 0, "task")} completed.`;
  return [
    element("p.quiet", rows.length ? completed : `${completed} Nothing was skipped or rejected.`),
    rows.length > 0 && table(columns, rows),
    ...(rejected.count
      ? [element("h3", "Latest rejected records"), table(recordColumns, rejected.rows, rejected.count)]
      : []),
  ];
}

function notes(summary) {
  const texts = [
    "Energy, carbon and peak are those of the model, without its short-term correction from the meter",
    summary.mape_persistence != null && "Persistence is the error of repeating the previous window's last reading",
    summary.interval_coverage != null && `The 90 % interval held ${percent(summary.interval_coverage)} of the readings`,
    ...(summary.notes ?? []),
  ];
  return [
    element(
      "ul.quiet",
      texts.filter(Boolean).map((text) => element("li", `${sentence(text)}.`)),
    ),
  ];
}

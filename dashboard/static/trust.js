// Can I trust it? The model's own error, what was left out, and the notes.

import { element, find, paragraphs, showCard, table, update, withAttributes } from "shadowatt/dom.js";
import { count, number, percent, sentence } from "shadowatt/format.js";

export function showTrust({ summary, left_out }) {
  update(find("#trust-verdict"), verdictOn(summary));
  showCard("#mape", summary.mape != null && scores(summary));
  showCard("#set-aside", setAside(summary, left_out));
  const notes = [
    summary.readings > 0 && "Energy, carbon and peak are those of the model, without its short-term correction from the meter",
    ...(summary.notes ?? []).filter((note) => !left_out.notes.includes(note)),
  ].filter(Boolean);
  showCard("#notes", notes.length > 0 && element("ul.quiet", paragraphs("li", notes)));
}

function verdictOn({ start, mape_model, learned_from }) {
  if (mape_model != null) return `The model alone is off by ${percent(mape_model)} on average.`;
  if (!start) return "";
  const basis = learned_from ? `what ${learned_from} learned` : "the topology's curves";
  return `No meter readings have checked this run, so its figures rest on ${basis}.`;
}

function scores(summary) {
  const rows = [
    ["Model alone", summary.mape_model, "green", "Totals and what-if answers rest on this."],
    ["Prediction", summary.mape, "sky", "The model, corrected by earlier readings."],
    ["Uncalibrated", summary.mape_uncalibrated, "orange", "The topology as it was given."],
    ["Persistence", summary.mape_persistence, "grey", "Repeating the previous window's last reading."],
  ];
  const worst = Math.max(...rows.map(([, mape]) => mape ?? 0)) || 1;
  const bars = rows.map(([name, mape, colour, meaning]) => [
    element("span", name, element("small", meaning)),
    withAttributes(element("i"), { style: `width: ${(100 * (mape ?? 0)) / worst}%; background: var(--${colour})` }),
    element("b", percent(mape, 2)),
  ]);
  const held = summary.interval_coverage != null && ` The 90 % interval held ${percent(summary.interval_coverage)} of them.`;
  return [element("div.bars", bars), element("p.quiet", `These cover ${count(summary.readings, "reading")}.`, held)];
}

function setAside(summary, { counts, reasons, records, notes }) {
  const rows = [
    ...counts.map(({ what, why, count: total }) => [sentence(what), null, why, total]),
    ...reasons.rows.map(({ source, reason, count: total }) => ["Records rejected", source, reason, total]),
  ];
  const columns = [
    ["What", "prose", ([what, source]) => [what, source && element("small", source.split("/").at(-1))]],
    ["Why", "prose", (row) => row[2]],
    ["Number", "number", (row) => number(row[3])],
  ];
  const recordColumns = [
    ["Where", "prose", ({ source, position }) => [source.split("/").at(-1), element("small", position)]],
    ["Record", "prose", ({ reason, payload }) => [reason, element("small", element("code", payload))]],
  ];
  const nothing = !rows.length && !notes.length && " Nothing was left out.";
  return [
    element("p.quiet", `${count(summary.tasks_completed ?? 0, "task")} completed.`, nothing),
    rows.length > 0 && table(columns, rows, { total: counts.length + reasons.count, shown: 12 }),
    notes.length > 0 && element("ul.quiet", paragraphs("li", notes)),
    records.count > 0 && element("h4", "The latest rejected records"),
    records.count > 0 && table(recordColumns, records.rows, { total: records.count, shown: 3 }),
  ];
}

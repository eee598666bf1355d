// Alerts: their lists, their marks on a chart, and the range that shows one.

import { action, element, find, showCard, table, update } from "shadowatt/dom.js";
import { UNKNOWN, count, duration, number, sentence } from "shadowatt/format.js";
import { asLabel, colour, dots } from "shadowatt/plot.js";
import { HOUR_MS, inSiteTime, minute } from "shadowatt/time.js";

const KINDS = {
  spike: "Spike",
  shift: "Shift",
  meter_silent: "Silent meter",
  meter_stuck: "Stuck meter",
  control_not_followed: "Control not followed",
  node_high: "High node",
  node_low: "Low node",
  node_silent: "Silent node",
  peak_forecast: "Peak ahead",
};
const MOMENTARY = ["peak_forecast", "control_not_followed"];

const endOf = (alert, nowMs) =>
  MOMENTARY.includes(alert.kind) ? alert.noticed_ms : (alert.until_ms ?? (alert.is_open ? nowMs : alert.noticed_ms));

/** With enough around the alert to see what is usual. A node has only hours. */
export function rangeOf(alert, nowMs) {
  const endMs = endOf(alert, nowMs);
  const marginMs = Math.max(Math.round((endMs - alert.begin_ms) / 2), (alert.node ? 6 : 0.5) * HOUR_MS);
  return [alert.begin_ms - marginMs, Math.min(endMs + marginMs, Math.max(nowMs, endMs))];
}

export function showAlerts({ alerts, now_ms }) {
  const columns = [
    ["Alert", "brief", (alert) => action("alert", alert, KINDS[alert.kind] ?? alert.kind)],
    ["From", "brief", (alert) => minute(alert.begin_ms)],
    ["Lasted", "brief", (alert) => lasted(alert, now_ms)],
    ["What happened", "prose", ({ node, message }) => (message.startsWith(node) ? message : sentence(inSiteTime(message)))],
  ];
  const list = (rows, total) => total > 0 && table(columns, rows, { total, shown: 5 });
  showCard("#open-alerts", list(alerts.open.rows, alerts.open.count));
  showCard("#alerts", list(alerts.rows.filter(({ is_open }) => !is_open), alerts.count - alerts.open.count));
}

function lasted(alert, nowMs) {
  if (MOMENTARY.includes(alert.kind)) return alert.is_open ? "Open" : UNKNOWN;
  const length = duration((endOf(alert, nowMs) - alert.begin_ms) / 1000);
  if (alert.is_open) return `${length} so far`;
  return alert.until_ms == null ? `over ${length}` : length;
}

/** `trouble` is the state of a twin that is not working, about which its last alerts say nothing. */
export function showVerdict({ alerts, summary, finished }, trouble) {
  const open = alerts.open.count;
  const [when, are] = finished ? [" at the run's end", open > 1 ? "were" : "was"] : ["", open > 1 ? "are" : "is"];
  const earlier = alerts.count > open ? ` ${number(alerts.count - open)} came and went.` : "";
  const texts = [
    trouble && `${trouble}, so this may be out of date.`,
    !summary.start && "There are no results yet.",
    summary.start && !summary.readings && !alerts.count && "There is no meter reading to check the twin against.",
    (summary.readings || alerts.count) && `${open ? count(open, "alert") : "No alert"} ${are} open${when}.${earlier}`,
  ];
  find("#verdict").className = open || trouble ? "ailing" : summary.readings ? "well" : "";
  update(find("#verdict"), element("span", texts.filter(Boolean).join(" ")));
}

export function alertMarks(alerts, [beginMs, endMs]) {
  const seen = alerts.filter((alert) => beginMs <= alert.begin_ms && alert.begin_ms <= endMs);
  const points = { x: seen.map((alert) => alert.begin_ms), y: seen.map(() => 0.975), customdata: seen };
  const text = seen.map((alert) => asLabel(inSiteTime(alert.message)));
  const more = { swatch: "mark", yaxis: "y2", text, hovertemplate: "%{text}<extra></extra>" };
  return dots("Alert", points, "red", { symbol: "diamond", size: 8 }, more);
}

export function alertShades(alerts, [beginMs, endMs], nowMs) {
  const style = { type: "rect", yref: "paper", y0: 0, y1: 1, layer: "below", line: { width: 0 } };
  return alerts
    .map((alert) => ({ ...style, fillcolor: `${colour("red")}20`, x0: alert.begin_ms, x1: endOf(alert, nowMs) }))
    .filter(({ x0, x1 }) => x0 < endMs && beginMs < x1);
}

// The live page's entry point. It asks for the twin's status, and loads the run again when that has changed.

import { Refusal, Silence, request } from "shadowatt/client.js";
import { find } from "shadowatt/dom.js";
import { showWarnings } from "shadowatt/figures.js";
import { count, duration, sentence } from "shadowatt/format.js";
import { showForms } from "shadowatt/forms.js";
import { decodeSeries } from "shadowatt/lines.js";
import { View } from "shadowatt/view.js";

const POLL_MS = 1000;
const STATES = {
  finished: "Finished run",
  starting: "Waiting for the first window",
  running: "Live",
  quiet: "Gone quiet",
  stalled: "Stalled",
  broker_unreachable: "No broker",
  stopped: "Stopped",
  failed: "Failed",
  damaged: "Damaged files",
};

const view = new View(seriesOf, showTrouble);
let shown = {};

async function seriesOf(range) {
  const [start_time, end_time] = range?.map((ms) => new Date(Math.max(ms, 0)).toISOString()) ?? [];
  return decodeSeries(await request(`api/series?${new URLSearchParams(range ? { start_time, end_time } : {})}`));
}

async function refresh() {
  const status = await request("api/status");
  showStatus(status);
  const isDragging = document.querySelector(".dragcover"); // Plotly's, while the reader selects a range.
  if (status.revision !== shown.revision && !isDragging) {
    const overview = request("api/overview");
    await view.show(overview);
    shown = { revision: status.revision, overview: await overview };
  }
  showWarnings([...(shown.overview.summary.warnings ?? []), ...status.warnings]);
  showForms(!status.unchangeable, shown.overview.site?.groups ?? []);
}

function showStatus({ state, healthy, reason, lag_seconds, lag_messages, idle_seconds }) {
  const parts = [
    STATES[state],
    ["running", "quiet"].includes(state) && lag_seconds != null && `lag ${duration(lag_seconds)}`,
    lag_messages > 0 && `${count(lag_messages, "message")} unread`,
    state !== "finished" && idle_seconds != null && `last window ${duration(Math.round(idle_seconds))} ago`,
  ];
  showState(
    parts.filter(Boolean).join(" · "),
    !healthy ? "ailing" : state === "running" ? "live" : "",
    !healthy && reason,
  );
}

function showTrouble(error) {
  if (error instanceof Refusal) showState("Refused", "ailing", error.message);
  else if (error instanceof Silence)
    showState("No connection", "ailing", `${error.message}, so this page may be out of date`);
  else reportError(error);
}

function showState(textContent, className, trouble) {
  Object.assign(find("#state"), { textContent, className });
  Object.assign(find("#trouble"), { hidden: !trouble, textContent: trouble ? `${sentence(trouble)}.` : "" });
}

async function poll() {
  const awaitsToken = !shown.overview && !find("#sign-in").hidden;
  if (!awaitsToken && !(document.hidden && shown.overview)) await refresh().catch(showTrouble);
  setTimeout(poll, POLL_MS);
}

find("#api-link").hidden = false;
poll();

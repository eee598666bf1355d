// The live page's entry point. It asks for the twin's status, and loads the run again when that has changed.

import { showVerdict } from "shadowatt/alerts.js";
import { request, respond } from "shadowatt/client.js";
import { showControls } from "shadowatt/controls.js";
import { find } from "shadowatt/dom.js";
import { showWarnings } from "shadowatt/figures.js";
import { showForms } from "shadowatt/forms.js";
import { decodeSeries } from "shadowatt/lines.js";
import { showStatus, showTrouble } from "shadowatt/state.js";
import { View } from "shadowatt/view.js";

const POLL_MS = 1000;
const BILL_ROWS = 200;

function query(range, more = {}) {
  const times = ["start_time", "end_time"].flatMap((name, at) =>
    range?.[at] == null ? [] : [[name, new Date(range[at]).toISOString()]],
  );
  return new URLSearchParams([...times, ...Object.entries(more)]);
}

const billPath = ({ by, idle, begin_ms, end_ms }, more) => `api/bill?${query([begin_ms, end_ms], { by, idle, ...more })}`;

const source = {
  isLive: true,
  series: async (range) => decodeSeries(await request(`api/series?${query(range)}`)),
  nodeMap: (range) => request(`api/node-map?${query(range)}`),
  nodeHistory: (node, range) => request(`api/node-history?${query(range, { node })}`),
  bill: (question) => request(billPath(question, { largest: BILL_ROWS })),
  billCsv: async (question) => (await respond(billPath(question, { format: "csv" }))).blob(),
};

const view = new View(source, onTrouble);
let shown; // The overview, and the token with which it was loaded.
let drawing = null;

function onTrouble(error) {
  const trouble = showTrouble(error);
  if (shown && trouble) showVerdict(shown, trouble);
}

/** The status does not wait for the charts, so that it stays true while a large run is drawn. */
async function load() {
  const token = sessionStorage.token;
  const overview = (shown = { ...(await request("api/overview")), token });
  showWarnings(overview.summary.warnings ?? []);
  drawing = view
    .show(overview)
    .catch((error) => {
      overview.revision = null; // So that it is tried again.
      onTrouble(error);
    })
    .finally(() => (drawing = null));
}

async function refresh() {
  if (!shown) await load().catch((error) => error.status === 503 || Promise.reject(error)); // The status says why.
  const status = await request("api/status");
  const isStale = status.revision !== shown?.revision || sessionStorage.token !== shown.token;
  const isDragging = document.querySelector(".dragcover"); // Plotly's, while the reader selects a range.
  if (isStale && !drawing && !isDragging) await load();
  showVerdict(shown, showStatus(status, shown.finished));
  showWarnings([...(shown.summary.warnings ?? []), ...status.warnings]);
  showControls(shown, !status.unchangeable);
  showForms(shown, status);
}

async function poll() {
  const awaitsToken = !shown && !find("#sign-in").hidden;
  if (!awaitsToken && !(document.hidden && shown)) await refresh().catch(onTrouble);
  setTimeout(poll, POLL_MS);
}

find("#api-link").hidden = false;
poll();

// The live page's state: whether the twin is working, and whether the page can reach it.

import { Refusal, Silence } from "shadowatt/client.js";
import { find } from "shadowatt/dom.js";
import { count, duration, sentences } from "shadowatt/format.js";

const DOUBTFUL_SECONDS = 7; // A stream gives a sign of life every 2 s. The server calls it stalled after 20.
const STATES = {
  quiet: "Gone quiet",
  stalled: "Stalled",
  broker_unreachable: "No broker",
  waiting: "Waiting for its sources",
  stopped: "Stopped",
  failed: "Failed",
  damaged: "Damaged files",
};

/** Gives the name of the state where the twin is not known to be working. */
export function showStatus(status, finished) {
  const { state, healthy, reason, lag_seconds, lag_messages, idle_seconds, silent_seconds } = status;
  const isDoubtful = ["running", "quiet"].includes(state) && silent_seconds > DOUBTFUL_SECONDS;
  const name = isDoubtful ? `No sign of life for ${duration(Math.round(silent_seconds))}` : nameOf(status, finished);
  const isHeard = !isDoubtful && ["starting", "running", "quiet"].includes(state); // Or its lag is an old one.
  const parts = [
    name,
    isHeard && state !== "starting" && lag_seconds != null && `lag ${duration(lag_seconds)}`,
    isHeard && lag_messages > 0 && `${count(lag_messages, "message")} unread`,
    state !== "finished" && idle_seconds != null && `last window ${duration(Math.round(idle_seconds))} ago`,
  ];
  const look = !healthy || isDoubtful ? "ailing" : state === "running" ? "well" : "";
  showState(parts.filter(Boolean).join(" · "), look, !healthy && !isDoubtful && reason);
  return look === "ailing" && (isDoubtful ? "No sign of life" : name);
}

function nameOf({ state, streamed, event_time }, finished) {
  if (state === "finished") return finished ? "Finished run" : "Finishing";
  if (state === "running") return streamed ? "Live" : "Backfill under way";
  if (state === "starting") return event_time ? "Resuming" : "Waiting for the first window";
  return STATES[state];
}

/** Gives the name of the trouble. */
export function showTrouble(error) {
  const { status, message } = error;
  if (error instanceof Silence) return showState("No connection", "ailing", `${message}, so this page may be out of date`);
  if (!(error instanceof Refusal)) return reportError(error);
  if (status === 401) return showState("Not signed in", "");
  if (message.startsWith("waiting for")) return showState("Waiting for the run", "", message);
  return showState("Unavailable", "ailing", message);
}

function showState(textContent, className, trouble) {
  Object.assign(find("#state"), { textContent, className });
  find("#trouble").hidden = !trouble;
  if (find("#trouble").textContent !== sentences(trouble)) find("#trouble").textContent = sentences(trouble);
  if (find("main").hidden) find("#name").textContent = "Digital twin";
  return textContent;
}

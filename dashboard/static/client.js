// Requests to the twin's API. The token lasts as long as the tab, and is never put in a cookie or a URL.

import { find, onAction } from "shadowatt/dom.js";

export class Refusal extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}
export class Silence extends Error {}

const signIn = find("#sign-in");
const problem = signIn.querySelector("output");

function askForToken() {
  if (!signIn.hidden) return;
  signIn.hidden = false;
  signIn.elements.token.focus();
}
onAction("sign-in", askForToken);

signIn.onsubmit = async (event) => {
  event.preventDefault();
  const token = signIn.elements.token.value.trim();
  problem.value = "";
  problem.value = await faultOf(token);
  if (problem.value) return signIn.elements.token.select();
  sessionStorage.token = token;
  signIn.reset();
  signIn.hidden = true;
};

async function faultOf(token) {
  if (/[^!-~]/.test(token)) {
    return "A token has no curly quotes, spaces or accents. Paste it again, with nothing around it.";
  }
  try {
    const response = await send("api/access", null, token);
    if (response.status !== 401 && !response.ok) return `The server answered with status ${response.status}.`;
    return response.ok && (await response.json()).signed_in ? "" : "That is not this twin's token.";
  } catch {
    return "The server does not answer, so the token could not be checked.";
  }
}

function silence({ message }) {
  throw new Silence(`the server does not answer (${message})`);
}

function send(path, body, token) {
  return fetch(path, {
    method: body ? "POST" : "GET",
    body: body ? JSON.stringify(body) : undefined,
    headers: { ...(body && { "Content-Type": "application/json" }), ...(token && { Authorization: `Bearer ${token}` }) },
    signal: AbortSignal.timeout(30_000),
  }).catch(silence);
}

/** GETs a path, or POSTs a body to it. Throws a Refusal with the server's reason. */
export async function respond(path, body) {
  const response = await send(path, body, sessionStorage.token);
  if (response.ok) return response;
  if (response.status === 401) {
    askForToken();
    throw new Refusal("this needs the twin's token, which the top of the page asks for", 401);
  }
  // A proxy answers in HTML for a server that is down.
  const { detail } = await response.json().catch(() => silence({ message: `status ${response.status}` }));
  throw new Refusal(Array.isArray(detail) ? detail.map(({ msg }) => msg).join("; ") : detail, response.status);
}

export const request = async (path, body) => (await respond(path, body)).json().catch(silence);

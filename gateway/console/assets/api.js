// The admin API. Addresses are relative, so the console works under any prefix.
import { h, queryOf } from "./dom.js";
import { language } from "./language.js";

const keyName = `qtag.key:${location.pathname}`;

/** Raises "change" on signing in or out. */
export const session = new EventTarget();
export const signedIn = () => localStorage.getItem(keyName) !== null;

function setKey(key) {
  if (key) localStorage.setItem(keyName, key);
  else localStorage.removeItem(keyName);
  session.dispatchEvent(new Event("change"));
}

async function send(path, options) {
  const key = localStorage.getItem(keyName);
  const headers = { "Content-Type": "application/json", "Accept-Language": language(), "Qtag-Session-Key": key ?? "" };
  const response = await fetch(path, { ...options, headers });
  if (response.ok) return response;
  if (response.status === 401 && key && key === localStorage.getItem(keyName)) setKey(null);
  const { error } = await response.json().catch(() => ({}));
  throw Object.assign(new Error(error ?? `HTTP ${response.status}`), { status: response.status });
}

export const get = async (path, parameters, signal) => (await send(path + queryOf(parameters), { signal })).json();

/** Makes a change, which the audit trail puts down to the console. */
export const post = async (path, body) => (await send(path, { method: "POST", body: JSON.stringify({ by: "console", ...body }) })).json();

export const signIn = async (token) => setKey((await post("login", { token })).key);
export const signOut = () => post("logout").finally(() => setKey(null));

export async function download(path, parameters, name) {
  const url = URL.createObjectURL(await (await send(path + queryOf(parameters))).blob());
  h("a", { href: url, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(url), 60_000);
}

/** Follows the event stream until signal aborts. EventSource could not send the session's key. */
export async function follow({ onChange, onLink, signal }) {
  while (!signal.aborted) {
    try {
      const reader = (await send("events", { signal })).body.getReader();
      onLink(true);
      while (!(await reader.read()).done) onChange(); // A heartbeat counts too: other replicas raise no events here.
    } catch {
      // The indicator says so, and the loop tries again.
    }
    if (!signal.aborted) onLink(false);
    await new Promise((resolve) => setTimeout(resolve, 2000));
  }
}

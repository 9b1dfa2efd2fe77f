// The token: reading it as people paste it, and what it says of itself.
import { nextPerson, reload, set, state } from "./state.js";
import { own, same, typed } from "./values.js";

// It may come with "Bearer", in quotes, or wrapped over several lines.
export function tokenIn(pasted) {
  const bare = pasted.replace(/^.*bearer\s/is, "").replace(/[\s\p{Cf}]/gu, "");
  return bare.match(/[\w-]+\.[\w-]+\.[\w-]+/)?.[0];
}

// The service checks them. The page reads them only to know what to offer.
function claims(token = state.token) {
  try {
    return Object(JSON.parse(atob(token.split(".")[1].replace(/-/g, "+").replace(/_/g, "/"))));
  } catch {
    return {};
  }
}

export const mayWrite = () => !state.token || claims().cbr?.access === "write";
export const mayStoreSchema = () => mayWrite() && !Object.keys(claims().cbr?.identity ?? {}).length;

export function whyRefused() {
  if (!state.token) return "This service needs a token. Paste the one that you were given.";
  const expiry = new Date(1000 * claims().exp);
  if (expiry <= Date.now()) {
    return `The token expired at ${expiry.toLocaleString()}. Paste a new one. Your work is kept.`;
  }
  return `${state.refusal} Check that it was copied whole, and was issued for this service.`;
}

// Whose a token is. A renewed one has the same.
function holder(token) {
  const { cbr, iss, sub } = claims(token);
  return [cbr?.identity, iss, sub];
}

// Changes with what the page may show and do, and stays the same when a token is renewed.
export const grant = () => JSON.stringify([state.sitting, Boolean(state.token), claims().cbr]);

// A link that was opened before any sign-in keeps its query, but for a partition that is barred.
export function signIn(token) {
  const other = state.token && (!token || !same(holder(token), holder(state.token)));
  const renewed = !other && same(claims(token).cbr, claims().cbr);
  const barred = Object.entries(claims(token).cbr?.identity ?? {}).some(([name, pins]) =>
    own(state.partition, name) && ![pins].flat().map(typed).includes(state.partition[name]));
  const dialog = state.dialog === "token" ? null : state.dialog;
  const rest = other ? nextPerson() : { dialog, ...(barred && { partition: null }), ...(!renewed && { jobs: {} }) };
  set({ token, refusal: null, ...rest });
  reload();
}

export const signOut = () => signIn("");

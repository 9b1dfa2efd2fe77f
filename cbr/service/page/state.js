// All the page's state. Views read it, and change it only through the functions here.
import { useLayoutEffect, useState } from "./html.js";
import { changed, isMapping, jsonOrText, same } from "./values.js";

const isText = (value) => typeof value === "string";
const mappingOf = (fits) => (value) => isMapping(value) && Object.values(value).every(fits);
const isTexts = mappingOf(isText);
const isDraft = (value) => mappingOf(isMapping)(value) && mappingOf(isMapping)(value.features ?? {});

// The user's work stands in the address, so a reload, Back and a link all bring it back.
// Each part has its blank value, and what a value must be.
const ADDRESSED = {
  partition: [null, isTexts], // By identity field. One that is left out takes any value.
  fields: [{}, isTexts], // The query's features, as typed.
  text: ["", isText],
  vector: [null, Array.isArray],
  done: ["", isText], // The steps of a plan that are taken.
  leftOut: [null, isTexts], // The key of the case that the query started from.
  weights: [{}, isMapping],
  ranking: [{}, isMapping],
  draft: [{}, isDraft], // Entries of features, and tables, that stand in for the schema's.
  compared: [[], (value) => Array.isArray(value) && value.every(isTexts)],
  opened: [null, isTexts], // The key of the case that is open.
  search: ["", isText],
  offset: [0, (value) => Number.isSafeInteger(value) && value >= 0],
  superseded: [false, (value) => value === true],
  audit: [{}, isMapping],
  evaluation: [{}, isMapping],
  log: [{}, isMapping], // The filters of the logged decisions, and the one that is open.
};
export const VIEWS = { decide: "Decide", browse: "Browse", model: "Model", audit: "Audit", decisions: "Decisions", monitor: "Monitor" };

// These last as long as the tab, and are in no address.
// `sitting` counts the people who have signed in here, and marks each one's steps in the history.
const PRIVATE = { token: "", forms: {}, sitting: 0 };
const stored = { ...PRIVATE, ...JSON.parse(sessionStorage.getItem("cbr")) };

// Back may come to a step of whoever was signed in before. Of that, only the view is read.
function fromAddress(sitting) {
  const [view, ...rest] = location.hash.slice(1).split("?");
  const foreign = (history.state?.sitting ?? sitting) !== sitting;
  history.replaceState({ sitting }, "", foreign ? `#${view}` : location.href);
  const given = new URLSearchParams(foreign ? "" : rest.join("?"));
  const parts = Object.entries(ADDRESSED).map(([name, [blank, fits]]) => {
    const value = isText(blank) ? given.get(name) : jsonOrText(given.get(name) ?? "");
    return [name, fits(value) ? value : blank];
  });
  return { view: Object.hasOwn(VIEWS, view) ? view : "decide", ...Object.fromEntries(parts) };
}

export function addressOf(changes) {
  const next = { ...state, ...changes };
  const parts = Object.entries(ADDRESSED)
    .filter(([name, [blank]]) => !same(next[name], blank))
    .map(([name]) => [name, isText(next[name]) ? next[name] : JSON.stringify(next[name])]);
  return `#${next.view}${parts.length ? "?" : ""}${new URLSearchParams(parts)}`;
}

export let state = {
  ...fromAddress(stored.sitting),
  ...stored,
  dialog: null, // The name of one that is open, other than a case's.
  refusal: null, // Why the service wants a token, while that is being asked for.
  unfolded: {}, // Which disclosures are open.
  jobs: {}, // The long calls by route, which go on while another view is shown.
  asked: 0, // Raised to have every answer fetched anew,
  written: 0, // and this one, the schema and the partitions too.
};
let redraw = () => {};
let marked = false;

// For a change in passing, such as a slider's. Browsers limit how often an address may change.
export function hold(changes) {
  state = { ...state, ...changes };
  redraw(state);
}

export function set(changes) {
  hold(changes);
  if (Object.keys(PRIVATE).some((name) => name in changes)) {
    sessionStorage.setItem("cbr", JSON.stringify({ token: state.token, forms: state.forms, sitting: state.sitting }));
  }
  const address = addressOf();
  if (address === location.hash && history.state?.sitting === state.sitting) return;
  history[marked ? "pushState" : "replaceState"]({ sitting: state.sitting }, "", address);
  marked = false;
}

// The changes that leave nothing of one person's work for the next.
export function cleared() {
  marked = false;
  const blanks = Object.entries(ADDRESSED).map(([name, [blank]]) => [name, blank]);
  return { ...Object.fromEntries(blanks), forms: {}, unfolded: {}, dialog: null, sitting: state.sitting + 1 };
}

// Back will come to the page as it is now.
export function mark() {
  marked = true;
}

export function go(changes) {
  mark();
  set(changes);
}

// The changes that set one entry of a mapping.
export const entry = (part, name, value) => ({ [part]: changed(state[part], name, value) });
export const askAgain = () => hold({ asked: state.asked + 1 });
export const relist = () => hold({ written: state.written + 1 });
export const reload = () => hold({ asked: state.asked + 1, written: state.written + 1 });

export function useStore() {
  redraw = useState(state)[1];
  useLayoutEffect(() => {
    addEventListener("popstate", () => hold({ ...fromAddress(state.sitting), dialog: null }));
    addEventListener("focus", askAgain); // Others may have written meanwhile.
  }, []);
}

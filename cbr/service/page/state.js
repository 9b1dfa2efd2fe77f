// All the page's state. Views read it, and change it only through the functions here.
import { useLayoutEffect, useState } from "./html.js";
import { changed, isMapping, jsonOrText, same } from "./values.js";

const isText = (value) => typeof value === "string";
const mappingOf = (fits) => (value) => isMapping(value) && Object.values(value).every(fits);
const listOf = (fits) => (value) => Array.isArray(value) && value.every(fits);
const isTexts = mappingOf(isText);
const isDraft = (value) => mappingOf(isMapping)(value) && mappingOf(isMapping)(value.features ?? {});

// Each part of the state belongs to an owner, and is cleared when its owner changes. Here each
// owner has the parts whose change ends it.
const OWNERS = {
  person: ["sitting"],
  partition: ["sitting", "partition"],
  // A problem is worked on over many edits of the query, until Clear or "Start from this case".
  problem: ["sitting", "problem"],
  query: ["sitting", "problem", "partition", "fields", "text", "vector", "leftOut"],
};

// The user's work stands in the address, so a reload, Back and a link all bring it back.
// Each part has its owner, its blank value, and what a value must be.
const ADDRESSED = {
  partition: ["person", null, isTexts], // By identity field. One that is left out takes any value.
  fields: ["problem", {}, isTexts], // The query's features, as typed.
  text: ["problem", "", isText],
  vector: ["problem", null, Array.isArray],
  done: ["problem", "", isText], // The steps of a plan that are taken.
  leftOut: ["problem", null, isTexts], // The key of the case that the query started from.
  unknown: ["problem", [], listOf(isText)], // The features that the user cannot find out.
  weights: ["person", {}, isMapping],
  ranking: ["person", {}, isMapping],
  draft: ["person", {}, isDraft], // Entries of features, and tables, that stand in for the schema's.
  compared: ["query", [], listOf(isTexts)],
  opened: ["partition", null, isTexts], // The key of the case that is open.
  search: ["person", "", isText],
  offset: ["partition", 0, (value) => Number.isSafeInteger(value) && value >= 0],
  superseded: ["person", false, (value) => value === true],
  audit: ["person", {}, isMapping],
  evaluation: ["person", {}, isMapping],
  log: ["partition", {}, isMapping], // The filters of the logged decisions, and the one that is open.
};
const UNADDRESSED = {
  forms: ["person", {}], // What is typed in each form, by the form's name.
  dialog: ["person", null], // The name of one that is open, other than a case's.
  unfolded: ["person", {}], // Which disclosures are open.
  jobs: ["partition", {}], // The long calls by route, which go on while another view is shown.
  wish: ["problem", ""], // What is typed under "What would change the advice?".
  logOnlyTexts: ["problem", {}], // What is typed under "More fields to log".
};
const blanks = (parts, isWanted = () => true) => Object.fromEntries(
  Object.entries(parts).filter(([, [owner]]) => isWanted(owner)).map(([name, [, blank]]) => [name, blank]));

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
  const parts = Object.entries(ADDRESSED).map(([name, [, blank, fits]]) => {
    const value = isText(blank) ? given.get(name) : jsonOrText(given.get(name) ?? "");
    return [name, fits(value) ? value : blank];
  });
  return { view: Object.hasOwn(VIEWS, view) ? view : "decide", ...Object.fromEntries(parts) };
}

// The state after some changes, without what belonged to an owner that they end.
function after(changes = {}) {
  // An address without a partition means the default one, so filling that in changes nothing.
  const moves = (name) =>
    name in changes && !same(changes[name], state[name]) && !(name === "partition" && !state.partition);
  const hasEnded = (owner) => OWNERS[owner].some(moves);
  const turns = Object.keys(OWNERS).map((owner) => [owner, state.turns[owner] + hasEnded(owner)]);
  const cleared = blanks({ ...ADDRESSED, ...UNADDRESSED }, hasEnded);
  return { ...state, ...cleared, ...changes, turns: Object.fromEntries(turns) };
}

export function addressOf(changes) {
  const next = after(changes);
  const parts = Object.entries(ADDRESSED)
    .filter(([name, [, blank]]) => !same(next[name], blank))
    .map(([name]) => [name, isText(next[name]) ? next[name] : JSON.stringify(next[name])]);
  return `#${next.view}${parts.length ? "?" : ""}${new URLSearchParams(parts)}`;
}

export let state = {
  ...fromAddress(stored.sitting),
  ...blanks(UNADDRESSED),
  ...stored,
  refusal: null, // Why the service wants a token, while that is being asked for.
  problem: 0, // Raised to start on another one.
  turns: Object.fromEntries(Object.keys(OWNERS).map((owner) => [owner, 0])), // How often each has changed.
  asked: 0, // Raised to have every answer fetched anew,
  written: 0, // and this one, the schema and the partitions too.
};
let redraw = () => {};
let marked = false;

// For a change in passing, such as a slider's. Browsers limit how often an address may change.
export function hold(changes) {
  const { jobs } = state;
  state = after(changes);
  for (const [route, job] of Object.entries(jobs)) if (!state.jobs[route]) job.stopper.abort();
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
export function nextPerson() {
  marked = false;
  return { sitting: state.sitting + 1 };
}

// The changes that empty the query, and clear all that went with it.
export const nextProblem = () => ({ problem: state.problem + 1 });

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

// A component's own state, which is blank again once its owner has changed.
export function useOwned(owner, blank) {
  const [{ turn, value }, setHeld] = useState({});
  return [turn === state.turns[owner] ? value : blank, (next) => setHeld({ turn: state.turns[owner], value: next })];
}

export function useStore() {
  redraw = useState(state)[1];
  useLayoutEffect(() => {
    addEventListener("popstate", () => hold({ ...fromAddress(state.sitting), dialog: null }));
    addEventListener("focus", askAgain); // Others may have written meanwhile.
  }, []);
}

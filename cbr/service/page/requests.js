// The one place that turns the present query into a request. Every answer about the query comes
// through here, because text scores depend on which cases take part: an answer that was asked for
// with other keys would disagree with the list.
import { useBench } from "./bench.js";
import { useCall } from "./calls.js";
import { state } from "./state.js";

const ADVISING = ["recommend", "what_if"];

// With `stored`, the changes that the user is trying are left out.
export function requestFor(bench, route, { stored = false } = {}) {
  if (route === "curves") return { query: bench.query, ...bench.draft };
  return { ...bench.question, ...(!stored && bench.trial), ...(ADVISING.includes(route) && bench.choice) };
}

// A route's answer to the present query. `more` is false to ask nothing, or has the route's own keys.
export function useAsked(route, more = true, { stored, labels } = {}) {
  const request = requestFor(useBench(), route, { stored });
  return useCall(route, more && { ...request, ...more }, state.asked, labels);
}

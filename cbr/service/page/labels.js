// What the screen calls each key of a request, and the service's messages in those words.
import { own } from "./values.js";

export const LABELS = {
  at: "When",
  by: "By case",
  done: "Steps already taken",
  k: "Matches",
  max_age: "Stale after",
  min_score: "Least score",
  min_similarity: "Least similarity",
  reason: "Reason",
  reward: "Reward",
  search: "Search the cases",
  since: "From",
  text: "Text to search for",
  threshold: "Near-duplicates are this alike",
  until: "To",
  vector_weight: "Text's share of the score",
};

// Where a message says that the fault is. `label` names a key, and `body` is the request's.
const places = (label, body) => [
  [/^(\w+)(?= is )/, (key) => (Object.hasOwn(body, key) ? label(key) : key)],
  [/^body lacks the key "(\w+)".*/, (_, key) => `${label(key)} is empty. Fill it in.`],
  [/^weights\.(.+?)(?= is )/, "The weight of $1"],
  [/^rerank\.(\w+)(?= is )/, "“Signal: $1”"],
  [/^features\.((?:(?! is ).)+)\.(\w+)(?= is )/, "The $2 of $1"],
  [/^where\.(.+?)\.(?:in|not_in|[gl]te?) is /, "In the search, $1 is "],
  [/^(?:The query|The record|Record 1): /, ""],
  [/^Record 1\b/, "The case"],
  [/^The body\b/, "What you entered"],
  [/^There is no case \{.*, which by names\..*/, () => `${label("by")} names no case here. Check the id.`],
  [/^There is no case \{.*/, "There is no such case here. It may have been deleted."],
  [/^The case \{.* (?=is superseded)/, "One of the cases "],
  [/ is \{.*, the case itself\./, " is the case itself."],
  [/ is \{(?:"min": ([^,{}]+))?(?:, )?(?:"max": ([^,{}]+))?\},/, " is $1..$2,"],
];

// Advice to programmers, which cannot be followed from the page.
const PHRASES = [
  [", or set max_novelty", ""],
  [" For other units, set reward_range under [reuse].", ""],
  ["no mutable feature has a weight. Name some in mutable.", "no feature of the query has a weight."],
  ["whose min is above its max", "whose first end is above its second"],
  ["Give min, max or both", "Give one end, or both"],
];
const QUOTED = /("(?:[^"\\]|\\.)*")/;
const KEY = /\b[a-z]+_[a-z_]+\b|(?<=which )\w+(?= (?:lists|names))/g;

// Users' values come in quotes, and stay as they are. `more` has labels that only one form uses.
export function reworded(message, body = {}, more = {}) {
  const labels = { ...LABELS, ...more };
  const label = (key) => (own(labels, key) ? `“${labels[key]}”` : key);
  const named = (key) => (own(body.query, key) === undefined ? label(key) : key);
  const replace = (text, [pattern, words]) => text.replace(pattern, words);
  const parts = places(label, body).reduce(replace, message).split(QUOTED);
  return parts.map((part, at) => (at % 2 ? part : PHRASES.reduce(replace, part).replace(KEY, named))).join("");
}

// What is typed in the search box, as the `search` and `where` of a request.
import { readBound, readValue } from "./syntax.js";
import { changed, isSpan, own } from "./values.js";

const BOUNDS = { "<": "lt", "<=": "lte", ">": "gt", ">=": "gte" };
// A list in JSON, or items with commas or two dots between them. A space may follow a comma.
const VALUE = /\[[^\]]*\]|(?:"[^"]+"|[^\s",]+)(?:,\s*(?:"[^"]+"|[^\s",<>=]+(?![^\s,]))|\s+\.\.\s+[-+]?\d\S*)*/;
const escaped = (name) => name.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");

// A field's tests with one condition more; or nothing, if `where` cannot hold that condition too.
function withCondition(tests, sign, value) {
  if (!own(BOUNDS, sign) && !isSpan(value)) {
    const key = sign === "=" ? "in" : "not_in";
    return { ...tests, [key]: [...(tests[key] ?? []), ...[value].flat()] };
  }
  if (sign === "!=") return undefined;
  const given = sign === "=" ? [["gte", value.min], ["lte", value.max]] : [[BOUNDS[sign], value]];
  const bounds = given.filter(([, bound]) => bound !== undefined);
  if (!bounds.length || bounds.some(([key]) => key in tests)) return undefined;
  return { ...tests, ...Object.fromEntries(bounds) };
}

// Several values of a field after = mean any of them. `stray` looks like a condition, and is none.
export function sought(bench, typedIn) {
  const names = [...new Set([...bench.fields, ...bench.examples.flatMap(Object.keys)])];
  const field = names.sort((a, b) => b.length - a.length).map(escaped).join("|");
  const condition = new RegExp(`(?<!\\S)"?(${field})"?\\s*([<>!]?=|[<>])\\s*(${VALUE.source}),?`, "g");
  let where;
  const words = typedIn.replace(/[“”]/g, '"').replace(condition, (all, name, sign, text) => {
    const value = own(BOUNDS, sign) ? readBound(text) : readValue(bench, name, text);
    const tests = withCondition(own(where, name) ?? {}, sign, value);
    if (!tests) return all;
    where = changed(where, name, tests);
    return " ";
  });
  return { search: words.replaceAll('"', "").trim(), where, stray: words.match(/\S*[<>=]\S*/)?.[0] };
}

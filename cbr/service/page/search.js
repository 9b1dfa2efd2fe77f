// What is typed in the search box, as the `search` and `where` of a request.
import { amount, changed, own } from "./values.js";

const OPERATORS = { "=": "in", "!=": "not_in", "<": "lt", "<=": "lte", ">": "gt", ">=": "gte" };
const escaped = (name) => name.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");

function operand(bench, name, sign, text) {
  const numeric = /[<>]/.test(sign) || (!bench.holdsLabels(name) && typeof bench.seen(name)[0] === "number");
  return numeric ? amount(text) : text;
}

// Several values of a field after = mean any of them. `stray` looks like a condition, and is none.
export function sought(bench, typedIn) {
  const names = [...new Set([...bench.fields, ...bench.examples.flatMap(Object.keys)])];
  const field = names.sort((a, b) => b.length - a.length).map(escaped).join("|");
  const condition = new RegExp(`(?<!\\S)"?(${field})"?\\s*([<>!]?=|[<>])\\s*("[^"]+"|[^\\s"]+)`, "g");
  let where;
  const words = typedIn.replace(/[“”]/g, '"').replace(condition, (all, name, sign, text) => {
    const [tests, key] = [own(where, name) ?? {}, OPERATORS[sign]];
    const value = operand(bench, name, sign, text.replaceAll('"', ""));
    const listed = key.endsWith("in");
    if (!listed && key in tests) return all;
    where = changed(where, name, { ...tests, [key]: listed ? [...(tests[key] ?? []), value] : value });
    return " ";
  });
  return { search: words.replaceAll('"', "").trim(), where, stray: words.match(/\S*[<>=]\S*/)?.[0] };
}

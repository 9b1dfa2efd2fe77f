// How a typed value is read, in the query's form and in the search box alike.
import { amount, amountOrSpan, isAmount, jsonOrText, same, typed } from "./values.js";

const ITEM = /\s*"(?:[^"\\]|\\.)*"\s*(?=,|$)|[^,]+/g;
const SPAN = /^([-+]?\d[^,]*)?\.\.\s*([-+]?\d[^,]*)?$/;
const LABELLED = ["categorical", "text"];

function unquoted(text) {
  if (!/^".*"$/s.test(text)) return text;
  const value = jsonOrText(text);
  return typeof value === "string" && value !== text ? value : text.slice(1, -1);
}

const itemsOf = (text) => (text.match(ITEM) ?? []).map((item) => item.trim()).filter(Boolean);

// Tells whether the schema, or a case that the page has seen, has a value in this field.
function knownIn(bench, name) {
  const values = [...(bench.feature(name)?.levels ?? []), ...bench.seen(name).flat()];
  const known = new Set(values.map((value) => typed(value).toLowerCase()));
  return (text) => known.has(text.toLowerCase());
}

// A list, as the engine reads one. Spaces or arrows will also do between items that are known.
export function readList(bench, name, text) {
  const value = jsonOrText(text);
  if (Array.isArray(value)) return value;
  const isKnown = knownIn(bench, name);
  return itemsOf(text.replace(/^[[(]|[\])]$/g, "").replaceAll(";", ",")).flatMap((item) => {
    const words = item.split(/\s*(?:->|[\s>→])\s*/).filter(Boolean);
    return !isKnown(item) && words.every(isKnown) ? words : [item.replace(/^["']|["']$/g, "")];
  });
}

// Commas separate choices, unless they seem to be part of one value, as in "Washington, DC".
function choicesIn(bench, name, text) {
  const [items, isKnown] = [itemsOf(text), knownIn(bench, name)];
  if (isKnown(text)) return [text];
  const isNamed = (item) => isKnown(item) || unquoted(item) !== item;
  const isProse = bench.feature(name)?.type === "text" || bench.texts.includes(name);
  const separate = !/\s/.test(text) || (isProse ? items.every(isNamed) : items.some(isNamed));
  return separate && items.length ? items.map(unquoted) : [text];
}

// One value; an interval such as 30..50, as { min, max }; or a list, such as zerg,terran.
export function readValue(bench, name, text) {
  const feature = bench.feature(name);
  if (feature ? isAmount(feature) : SPAN.test(text)) return amountOrSpan(unquoted(text));
  if (feature?.type === "boolean") return text;
  if (["tags", "sequence"].includes(feature?.type)) return readList(bench, name, text);
  const value = jsonOrText(text);
  if (feature?.letters && value === text && text.includes(", ")) return text.split(", "); // As rows are shown.
  if (feature && !LABELLED.includes(feature.type)) return value;
  if (feature?.type !== "text" && (Array.isArray(value) || (!feature && text.startsWith("{")))) return value;
  const isWorded = bench.holdsLabels(name) || typeof bench.seen(name)[0] === "string";
  const choices = choicesIn(bench, name, text).map((x) => (isWorded ? x : jsonOrText(typed(amount(x)))));
  return choices.length > 1 ? choices : choices[0];
}

// The bound of a condition such as x>=5.
export const readBound = (text) => amount(unquoted(text));

// A stored value as the text that `readValue` reads back as that value.
export function written(bench, name, value) {
  const { type = "categorical" } = bench.feature(name) ?? {};
  if (type === "grid" && Array.isArray(value)) return JSON.stringify(value);
  if (typeof value !== "string" || !value.trim() || !LABELLED.includes(type)) return typed(value);
  const isPlain = type === "text" ? same(readValue(bench, name, value), value) : !/^["[{]|,|\.\./.test(value);
  return isPlain ? value : JSON.stringify(value);
}

// Users' values: finding them in a record, showing them, and reading them as they are typed.

// A field may be called "constructor", so a name is never looked up in any other way.
export const own = (holder, name) =>
  holder != null && Object.hasOwn(holder, name) ? holder[name] : undefined;

// A copy with one entry changed; or for undefined, without it.
export const changed = (holder, name, value) =>
  Object.fromEntries(Object.entries({ ...holder, [name]: value }).filter(([, x]) => x !== undefined));

export const distinct = (items, markOf) => [...new Map(items.map((item) => [markOf(item), item])).values()];
export const isHolder = (value) =>
  typeof value === "object" && value !== null && !JSON.isRawJSON?.(value);
export const isMapping = (value) => isHolder(value) && !Array.isArray(value);

export const isAmount = (feature) => ["numeric", "date"].includes(feature.type);

// Equal as JSON, in whatever order a mapping has its keys.
const sorted = (_, value) =>
  isMapping(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value;
export const same = (a, b) => JSON.stringify(a, sorted) === JSON.stringify(b, sorted);

// A 64-bit id does not fit in a JavaScript number, so it keeps its digits.
function exactly(_, value, context) {
  if (typeof value !== "number" || Math.abs(value) <= Number.MAX_SAFE_INTEGER) return value;
  const whole = /^-?\d+$/.test(context?.source);
  return whole || !Number.isFinite(value) ? JSON.rawJSON(context.source) : value;
}

export const fromJson = (text) => JSON.parse(text, exactly);

export function jsonOrText(text) {
  try {
    return fromJson(text);
  } catch {
    return text;
  }
}

// The first step of a path such as "me.hp". A flat field of that very name comes first.
function headOf(holder, path) {
  if (Object.hasOwn(holder, path)) return path;
  const leads = (name) => path.startsWith(`${name}.`) && isHolder(holder[name]);
  return Object.keys(holder).find(leads) ?? path;
}

export function valueAt(record, field) {
  if (!isHolder(record) || field == null) return undefined;
  if (Array.isArray(field)) return Object.fromEntries(field.map((x) => [x, valueAt(record, x)]));
  const head = headOf(record, field);
  return head === field ? own(record, field) : valueAt(record[head], field.slice(head.length + 1));
}

// Where the record lacks what should hold the field, that is made as `layout`, another record, has it.
export function withValue(record, field, value, layout = {}) {
  const isHeld = headOf(record, field) !== field || Object.hasOwn(record, field);
  if (!isHeld && value === undefined) return record;
  const head = headOf(isHeld ? record : layout, field);
  const inner = isHolder(own(layout, head)) ? layout[head] : {};
  const holder = isHolder(own(record, head)) ? record[head] : Array.isArray(inner) ? [] : {};
  const part = head === field ? value : withValue(holder, field.slice(head.length + 1), value, inner);
  return Array.isArray(record) ? Object.assign([...record], { [+head]: part ?? null }) : changed(record, head, part);
}

const isWord = (item) => typeof item === "string" && /^\p{L}[\p{L}\p{N}_-]*$/u.test(item);
export const isSpan = (value) =>
  isMapping(value) && ["min", "max", "min,max", "max,min"].includes(Object.keys(value).join());

// As an input shows it, so that it can be read back.
export function typed(value) {
  if (value == null || typeof value === "string") return value ?? "";
  const words = Array.isArray(value) && value.length && value.every(isWord);
  return words ? value.join(", ") : JSON.stringify(value);
}

// As a sentence shows it.
export function spelled(value) {
  if (isSpan(value)) return `${typed(value.min)}..${typed(value.max)}`;
  if (!isHolder(value) || !Object.keys(value).length) return typed(value);
  if (Object.values(value).some(isHolder)) return JSON.stringify(value);
  const part = ([name, item]) => (Array.isArray(value) ? "" : `${name}: `) + typed(item);
  return Object.entries(value).map(part).join(", ");
}

// A number if the text is one. Other text goes on as it is, for the service to refuse by name.
export function amount(given) {
  const text = given.trim();
  const isNumber = /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i.test(text) && Number.isFinite(+text);
  return isNumber ? +text : text || undefined;
}

export function amountOrSpan(text) {
  const ends = text.split("..").map(amount);
  return ends.length === 2 ? { min: ends[0], max: ends[1] } : amount(text);
}

// A value of the same kind as another, for the field of this name.
export function valueLike(example, given, name) {
  const text = given.trim();
  if (!text || typeof example === "string") return text || undefined;
  const value = jsonOrText(text);
  if (isHolder(value)) return value;
  if (typeof example === "number" && typeof value === "string") return amount(text);
  if (isMapping(example) || (isHolder(example) && /^[[{]/.test(text))) {
    throw new Error(`${name} is not valid JSON. Check its quotes, commas and brackets.`);
  }
  if (!Array.isArray(example)) return value;
  return text.split(",").map((item) => valueLike(example[0], item, name)).filter((x) => x != null);
}

export const whole = (count) => count.toLocaleString("en");
export const counted = (count, noun = "case") => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
export const signed = (number, digits = 4) =>
  `${number < 0 ? "−" : "+"}${Math.abs(number).toFixed(digits)}`;

// With three digits that count, or two decimals if that is more.
export function figure(number) {
  if (typeof number !== "number") return typed(number);
  return String(Math.abs(number) < 1 ? +number.toPrecision(3) : +number.toFixed(2));
}

// Only what is certain is shown as 0% or 100%.
export function percent(share) {
  if (share > 0 && share < 0.005) return "under 1%";
  return share >= 0.995 && share < 1 - 1e-9 ? "over 99%" : `${Math.round(100 * share)}%`;
}

export function clipped(text, most = 80) {
  const letters = [...text.slice(0, 2 * most + 2)];
  return letters.length > most ? `${letters.slice(0, most).join("")}…` : text;
}

// Whether a name holds each of the words, so that "second gas" finds ProtossSecondGas.
export const holdsWords = (name, words) =>
  words.toLowerCase().split(/[\s_]+/).every((word) => name.toLowerCase().includes(word));

// Reads single values as the engine does in cbr/core/values.py.

export const DAY_MS = 86400000;
const TRUTHS = new Map([["true", true], ["yes", true], ["false", false], ["no", false]]);
const DIGITS = new Map([["1", "true"], ["0", "false"]]);
const SPACE = /[\p{White_Space}\x1c-\x1f]/u;
const NUMBER = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;
const DATE = /^(\d{4})(-?)(?:(\d\d)\2(\d\d)|W(\d\d)(?:\2(\d))?)(?:.(.+))?$/su;
const ZONED = /^([\d:]+ ?|[\d:]+[.,](?:\d{6,} |\d+))(?:Z|([+-])(.+))$/;
const CLOCK = /^(\d\d)(?:(:?)(\d\d)(?:\2(\d\d))?)?(?:[.,](\d{1,6})\d*)?$/;

export const isMapping = (value) =>
  value !== null && typeof value === "object" && !Array.isArray(value);

/** A copy that JSON can hold. NaN is a missing value, and a BigInt becomes its digits. */
export function plain(value) {
  if (value == null || Number.isNaN(value)) return null;
  if (typeof value === "bigint") return String(value);
  if (value instanceof Date) return value.toJSON() ?? String(value);
  if (typeof value !== "object") return value;
  if (Symbol.iterator in value && !(value instanceof Map)) return Array.from(value, plain);
  const entries = value instanceof Map ? [...value] : Object.entries(value);
  return Object.fromEntries(entries.map(([name, inner]) => [name, plain(inner)]));
}

/** Calls `reader` on a value, and names the field in any error. */
export function read(name, value, reader) {
  try {
    return reader(value);
  } catch (error) {
    const shown = typeof value === "number" ? value : JSON.stringify(value);
    throw new error.constructor(`${name} is ${shown}, ${error.message}.`);
  }
}

/** The value at a path such as "me.hp", or null. A flat field of that very name comes first. */
export function valueAt(holder, path) {
  if (holder === null || typeof holder !== "object") return null;
  const own = (name) => (Object.hasOwn(holder, name) ? holder[name] : null);
  let found = own(path);
  for (let dot = path.indexOf("."); found == null && dot > 0; dot = path.indexOf(".", dot + 1)) {
    found = valueAt(own(path.slice(0, dot)), path.slice(dot + 1));
  }
  return found ?? null;
}

/** Python's `strip`, whose spaces are not quite those of `trim`. */
export function strip(text) {
  let start = 0;
  let end = text.length;
  while (start < end && SPACE.test(text[start])) start++;
  while (start < end && SPACE.test(text[end - 1])) end--;
  return text.slice(start, end);
}

/** A scalar as exact text, the same for 7 and "7". Numbers are written as Python writes them. */
export function spelling(value) {
  if (typeof value === "string" || typeof value === "boolean") return String(value);
  if (typeof value !== "number") throw new TypeError("not a single value");
  if (!Number.isFinite(value)) throw new TypeError("not a finite number");
  if (Number.isInteger(value)) return String(BigInt(value));
  if (Math.abs(value) >= 1e-4) return String(value);
  return value.toExponential().replace(/e-(\d)$/, "e-0$1");
}

/** Unicode's case folding. The way through upper case joins "ß" with "ss", and "ς" with "σ". */
function fold(letter) {
  return letter === "ı" ? letter : letter.toLowerCase().toUpperCase().toLowerCase();
}

/** A scalar without its letter case, outer spaces and Unicode form. */
export function normalised(value) {
  const folded = Array.from(spelling(value).normalize("NFKC"), fold).join("");
  return strip(folded.normalize("NFKC"));
}

/** A normalised scalar, in which "yes" is true and "no" is false. */
export function category(value) {
  const text = normalised(value);
  return String(TRUTHS.get(text) ?? text);
}

export function boolean(value) {
  const text = category(value);
  if (!TRUTHS.has(text) && !DIGITS.has(text)) throw new TypeError("not true or false");
  return DIGITS.get(text) ?? text;
}

/** True or false, if the value is one of their spellings. Otherwise null. */
export function truth(value) {
  return TRUTHS.get(strip(String(value)).toLowerCase()) ?? null;
}

/** In every script, the digits stand in runs of ten that start at zero. */
function asciiDigit(digit) {
  let before = 0;
  while (/\p{Nd}/u.test(String.fromCodePoint(digit.codePointAt(0) - before - 1))) before++;
  return before % 10;
}

export function number(value) {
  if (typeof value === "string") {
    const text = strip(value).replace(/\p{Nd}/gu, asciiDigit).replace(/(\d)_(?=\d)/g, "$1");
    if (NUMBER.test(text)) return number(Number(text));
  }
  if (typeof value !== "number") throw new TypeError("not a number");
  if (!Number.isFinite(Math.fround(value))) throw new TypeError("not a number that float32 holds");
  return value;
}

/** Days since 1970, or NaN if the calendar has no such day. */
function calendarDay(year, month, day) {
  const date = new Date(0);
  date.setUTCFullYear(year, month - 1, day);
  return year > 0 && date.getUTCMonth() === month - 1 ? date / DAY_MS : NaN;
}

/** The same for a day of an ISO week. A year's first week is the one with 4 January. */
function weekDay(year, week, day) {
  const fourth = calendarDay(year, 1, 4);
  const sinceMonday = (new Date(fourth * DAY_MS).getUTCDay() + 6) % 7;
  const monday = fourth - sinceMonday + 7 * (week - 1);
  const isInYear = new Date((monday + 3) * DAY_MS).getUTCFullYear() === year;
  return isInYear && day >= 1 && day <= 7 ? monday + day - 1 : NaN;
}

/** The seconds in a time of day or in a zone's offset, or NaN. */
function seconds(text, { isOffset = false } = {}) {
  const [, hour, , minute = 0, second = 0, fraction = 0] = CLOCK.exec(text) ?? [];
  const total = 3600 * hour + 60 * minute + Number(`${second}.${fraction}`);
  return total < 86400 && (isOffset || (minute < 60 && second < 60)) ? total : NaN;
}

/** An ISO 8601 date as days since 1970, in UTC unless it is zoned. */
export function days(value) {
  const parts = typeof value === "string" ? DATE.exec(strip(value)) : null;
  const [, year, , month, day, week, dayOfWeek = 1, time = "00"] = parts ?? [];
  const date = week ? weekDay(+year, +week, +dayOfWeek) : calendarDay(+year, +month, +day);
  const [, clock = time, sign, offset = "00"] = ZONED.exec(time) ?? [];
  const east = seconds(offset, { isOffset: true }) * (sign === "-" ? -1 : 1);
  const result = date + (seconds(clock.trimEnd()) - east) / 86400;
  if (Number.isNaN(result)) throw new TypeError("not a date such as 2025-03-31");
  return result;
}

/** Whether a time is written as a date, as opposed to a number such as a game tick. */
export const isDate = (time) => typeof time === "string" && time[4] === "-";

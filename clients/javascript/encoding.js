// Turns records into a model's columns, and options into its input `legal`.
import * as values from "./values.js";

const { isMapping, number } = values;

/** The places of a list's values. Values with the same label have the same place. */
class Index {
  constructor(list, label) {
    this.list = list;
    this.label = label;
    this.places = new Map(list.map((value, at) => [label(value), at]));
  }

  /** The value's place, or -1. With `grow`, a new value is appended to the list. */
  of(value, grow = false) {
    const label = this.label(value);
    if (grow && !this.places.has(label)) this.places.set(label, this.list.push(value) - 1);
    return this.places.get(label) ?? -1;
  }

  truncate(length) {
    for (const value of this.list.splice(length)) this.places.delete(this.label(value));
  }
}

function categoryIndex({ type, case_sensitive, categories = [] }) {
  let word = values.category;
  if (type === "text" || type === "grid") word = values.normalised;
  if (case_sensitive) word = values.spelling;
  if (type === "boolean") word = values.boolean;
  // An empty square is a cell like any other.
  return new Index(categories, (value) => (value === null && type === "grid" ? null : word(value)));
}

/** A solution may be any JSON. The order of a mapping's keys and its nulls make no difference. */
function solutionIndex({ solutions, case_sensitive }) {
  const cased = (value) => values.strip(values.spelling(value).normalize("NFC"));
  const word = case_sensitive ? cased : values.category;
  function label(value) {
    if (value === null) return "null";
    if (Array.isArray(value)) return `[${value.map(label)}]`;
    if (!isMapping(value)) return JSON.stringify(word(value));
    const given = Object.entries(value).filter(([, inner]) => inner !== null);
    return `{${given.map(([name, inner]) => `${label(name)}:${label(inner)}`).sort()}}`;
  }
  return new Index(solutions, label);
}

function position(value) {
  let axes = value;
  if (isMapping(value)) {
    const entries = Object.entries(value).map(([name, axis]) => [values.normalised(name), axis]);
    const { x, y, z } = Object.fromEntries(entries);
    axes = x == null || (y ?? z) == null ? [] : [x, y ?? 0, z ?? 0];
  }
  if (!Array.isArray(axes) || axes.length < 2 || axes.length > 3) {
    throw new TypeError("not a position such as [x, y] or [x, y, z]");
  }
  return [...axes, 0].slice(0, 3).map(number);
}

/** Each name's count, by its label. NaN is a count that is not known. */
function tally(value, { type }, index) {
  const isCounted = type === "bag" && isMapping(value);
  if (!isCounted && !Array.isArray(value)) throw new TypeError("not a list");
  const counts = new Map();
  for (const [name, given] of isCounted ? Object.entries(value) : value.map((x) => [x, 1])) {
    if (typeof name === "object") throw new TypeError("not a list of names");
    const count = given === null ? NaN : number(typeof given === "boolean" ? +given : given);
    if (count < 0 || count > 1e15) throw new RangeError("with a count that is not from 0 to 1e15");
    const label = index.label(name);
    counts.set(label, type === "tags" ? 1 : (counts.get(label) ?? 0) + count);
  }
  return counts;
}

/** The first column counts the names that have no column of their own. */
function counts(value, feature, index, grow) {
  const columns = Array(feature.width).fill(0);
  for (const [label, count] of tally(value, feature, index)) {
    if (count === 0) continue;
    const column = index.of(label, grow) + 1;
    if (column >= feature.width) throw new RangeError("and the model has no room for more names");
    if (column > 0 || !Number.isNaN(count)) columns[column] += count;
  }
  return columns;
}

/** A grid's shape, and its cells row by row. With `letters`, a text is a row. */
function flattened(value, letters) {
  const shape = [];
  let cells = [value];
  let isSplit = false;
  for (;;) {
    const areLetters = shape.length > 1 && cells.every((x) => [...String(x)].length === 1);
    if (letters && !isSplit && !areLetters) {
      isSplit = typeof cells[0] === "string";
      cells = cells.map((cell) => (typeof cell === "string" ? [...cell] : cell));
    }
    const sizes = new Set(cells.map((cell) => (Array.isArray(cell) ? cell.length : null)));
    if (sizes.size > 1) throw new TypeError("a ragged grid");
    if (!Array.isArray(cells[0])) return { shape, cells };
    shape.push(cells[0].length);
    cells = cells.flat();
  }
}

/** The first column says which shape the grid has. Its cells follow, with NaN where unseen. */
function grid(value, feature, index, grow) {
  const { shape, cells } = flattened(value, feature.letters);
  if (!shape.length || !cells.length) throw new TypeError("not a grid");
  const columns = Array(feature.width).fill(NaN);
  columns[0] = feature.shapes.findIndex((known) => `${known}` === `${shape}`);
  if (grow && columns[0] < 0) throw new RangeError("a grid of a shape that the model lacks");
  for (const [at, cell] of cells.entries()) {
    const isSeen = !feature.unseen.includes(index.label(cell));
    if (isSeen && columns[0] >= 0) columns[at + 1] = index.of(cell, grow);
  }
  return columns;
}

function columnsOf(value, feature, index, grow) {
  switch (feature.type) {
    case "numeric": return [number(value)];
    case "date": return [values.days(value)];
    case "position": return position(value);
    case "tags": case "bag": return counts(value, feature, index, grow);
    case "grid": return grid(value, feature, index, grow);
    default: return [index.of(value, grow)];
  }
}

export class Encoder {
  constructor(about) {
    this.about = about;
    /** The features, and then the fields that only rules read. */
    this.fields = [...about.features, ...(about.fields ?? [])];
    this.indexes = this.fields.map(categoryIndex);
    this.solutions = solutionIndex(about);
  }

  /** A record as a row of the model. Fields that the model does not read are passed over. */
  row(record, grow = false) {
    return this.fields.flatMap((field, at) => {
      const value = values.plain(values.valueAt(record, field.name));
      if (value === null) return Array(field.width).fill(NaN);
      return values.read(field.name, value, (x) => columnsOf(x, field, this.indexes[at], grow));
    });
  }

  /** A plain copy of a solution. One of several fields is a mapping, or a list in their order. */
  solution(given) {
    const value = values.plain(given);
    const names = this.about.record.solution;
    if (value === null) throw new TypeError("which is no solution");
    if (!Array.isArray(names)) return value;
    if (Array.isArray(value) && value.length === names.length) {
      return Object.fromEntries(names.map((name, at) => [name, value[at]]));
    }
    if (isMapping(value) && Object.keys(value).every((name) => names.includes(name))) return value;
    throw new TypeError(`not made of the solution's fields, ${names.join(", ")}`);
  }

  /** The input `legal`, and the option in each column. Unknown options follow the solutions. */
  legal(among) {
    const options = [...this.about.solutions];
    if (among == null) {
      const onlyForced = new Set(this.about.only_forced);
      return { options, legal: options.map((_, at) => (onlyForced.has(at) ? 0.5 : 1)) };
    }
    if (typeof among === "string" || !among[Symbol.iterator]) {
      throw new TypeError(`among is ${JSON.stringify(among)}, not a list of options.`);
    }
    const legal = options.map(() => 0);
    const unknown = new Index([], this.solutions.label);
    for (const option of among) {
      const column = values.read("An option", values.plain(option), (given) => {
        const solution = this.solution(given);
        const known = this.solutions.of(solution);
        return known >= 0 ? known : this.about.solutions.length + unknown.of(solution, true);
      });
      options[column] = option;
      legal[column] = 1;
    }
    return { options, legal };
  }

  /** Runs `encode`. If it throws, the names that it added are taken out again. */
  allOrNothing(encode) {
    const indexes = [...this.indexes, this.solutions];
    const lengths = indexes.map((index) => index.list.length);
    try {
      return encode();
    } catch (error) {
      indexes.forEach((index, at) => index.truncate(lengths[at]));
      throw error;
    }
  }
}

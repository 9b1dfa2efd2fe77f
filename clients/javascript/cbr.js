// Asks a case base that `cbr export -o x.onnx` wrote. docs/shipping.md describes the model.

const TRUTHS = new Map([["yes", "true"], ["no", "false"]]);
const DIGITS = new Map([["1", "true"], ["0", "false"]]);

/** Text that is equal for two values just when the engine takes them for one. */
function label(value, { type, case_sensitive }) {
  if (value == null) return null;
  if (typeof value === "object") {
    const parts = Object.entries(value).filter(([, x]) => x != null || Array.isArray(value));
    return JSON.stringify(parts.map((x) => x.map((y) => label(y, { case_sensitive }))).sort());
  }
  if (case_sensitive) return String(value);
  const text = String(value).normalize("NFKC").trim().toLowerCase().replaceAll("ß", "ss").replaceAll("ς", "σ");
  if (type === "text" || type === "grid") return text;
  return TRUTHS.get(text) ?? (type === "boolean" ? DIGITS.get(text) : null) ?? text;
}

/** The places of a list's values. It grows with the list. */
class Index {
  constructor(values, rules) {
    Object.assign(this, { values, rules, places: new Map(values.map((x, at) => [label(x, rules), at])) });
  }

  of(value, grow) {
    const key = label(value, this.rules);
    if (grow && !this.places.has(key)) this.places.set(key, this.values.push(typeof value === "bigint" ? key : value) - 1);
    return this.places.get(key) ?? -1;
  }
}

function number(value) {
  const typed = typeof value === "number" || (typeof value === "string" && /^[^a-df-z]*\d[^a-df-z]*$/i.test(value));
  if (!typed || !Number.isFinite(Math.fround(value))) throw new TypeError("not a number");
  return Number(value);
}

function days(value) {
  const zoned = value instanceof Date ? value : String(value).trim().replace(" ", "T").replace(/T[\d:.]+$/, "$&Z");
  const known = value instanceof Date || new Date(zoned.slice(0, 10)).toJSON()?.slice(0, 10) === zoned.slice(0, 10);
  if (!known || Number.isNaN(+new Date(zoned))) throw new TypeError("not a date such as 2025-03-31");
  return new Date(zoned) / 86400000;
}

function position(value) {
  const axes = Array.isArray(value) ? value : [value.x, value.y ?? (value.z == null ? null : 0), value.z ?? 0];
  if (axes.length !== 2 && axes.length !== 3) throw new TypeError("not a position");
  return [...axes, 0].slice(0, 3).map(number);
}

function counts(value, feature, index, grow) {
  const listed = Array.isArray(value);
  if (!listed && (feature.type === "tags" || typeof value !== "object")) throw new TypeError("not a list");
  if (listed && value.some((x) => typeof x === "object")) throw new TypeError("not a list of names");
  if (!listed && Object.values(value).some((x) => x < 0)) throw new TypeError("with a count below 0");
  const columns = Array(feature.width).fill(0);
  const names = feature.type === "tags" ? [...new Set(value.map((x) => label(x, feature)))] : value;
  for (const [name, count] of listed ? names.map((x) => [x, 1]) : Object.entries(value)) {
    const at = index.of(name, grow && index.values.length < feature.width - 1) + 1;
    if (grow && !at) throw new TypeError("with a new name, and the model has no room for more");
    if (at || count != null) columns[at] += count == null ? NaN : number(count);
  }
  return columns;
}

function grid(value, feature, index, grow) {
  const rows = (x) => (Array.isArray(x) ? x.map(rows) : feature.letters && x?.length > 1 ? [...x] : x);
  const shape = [], columns = Array(feature.width).fill(NaN);
  let cells = [rows(value)];
  for (; Array.isArray(cells[0]); cells = cells.flat()) {
    if (cells.some((row) => row?.length !== cells[0].length)) throw new TypeError("a ragged grid");
    shape.push(cells[0].length);
  }
  if (!shape.length) throw new TypeError("not a grid");
  columns[0] = feature.shapes.findIndex((known) => `${known}` === `${shape}`);
  if (grow && columns[0] < 0) throw new TypeError("a grid of a new shape");
  for (const [at, cell] of columns[0] < 0 ? [] : cells.entries()) {
    if (!feature.unseen.includes(label(cell, feature))) columns[at + 1] = index.of(cell, grow);
  }
  return columns;
}

function category(value, feature, index, grow) {
  if (typeof value === "object") throw new TypeError("not a single value");
  if (feature.type === "boolean" && index.of(value) < 0) throw new TypeError("not true or false");
  return [index.of(value, grow)];
}

const ENCODERS = { numeric: (x) => [number(x)], date: (x) => [days(x)], position, tags: counts, bag: counts, grid };
const own = (holder, name) => (holder != null && Object.hasOwn(holder, name) ? holder[name] : null);
const tensor = (ort, rows, width) =>
  new ort.Tensor("float32", Float32Array.from(rows.flat(), (x) => x ?? NaN), [rows.length, width]);

export class CaseBase {
  /** `ort` is ONNX Runtime, `model` the model's address or bytes, and `about` its parsed metadata. */
  static async open(ort, model, about) {
    if (about.format !== 1) throw new Error(`This client reads format 1, not ${about.format}.`);
    return new CaseBase(ort, await ort.InferenceSession.create(model), about);
  }

  constructor(ort, session, about) {
    Object.assign(this, { ort, session, about, solutions: new Index(about.solutions, about) });
    this.indexes = about.features.map((feature) => new Index(feature.categories ?? [], feature));
  }

  /** A record as a row of the model. Fields that are no feature of it are passed over. */
  encode(record, grow = false) {
    return this.about.features.flatMap((feature, at) => {
      const value = own(record, feature.name) ?? feature.name.split(".").reduce(own, record);
      if (value == null || Number.isNaN(value)) return Array(feature.width).fill(NaN);
      try {
        return (ENCODERS[feature.type] ?? category)(value, feature, this.indexes[at], grow);
      } catch (error) {
        throw new TypeError(`${feature.name} is ${JSON.stringify(value)}, ${error.message}.`);
      }
    });
  }

  /** The nearest cases, and the advice among the legal solutions. `solution` is null without any. */
  async ask(query, among = this.about.solutions) {
    const { ort, about } = this;
    const row = this.encode(query), feed = { query: tensor(ort, [row], about.columns) };
    if (row.every(Number.isNaN) && Object.values(query).some((x) => x != null && typeof x !== "object")) {
      throw new TypeError(`The query has none of the features ${about.features.map(({ name }) => name)}.`);
    }
    const options = [...among], chooses = this.session.inputNames.includes("legal");
    if (options.length && !chooses) throw new TypeError("This model cannot choose among options, for its solution is no category.");
    const places = options.map((x) => this.solutions.of(x, Boolean(about.cases)));
    const allowed = new Set(places);
    const legal = Array.from({ length: about.solutions.length || 1 }, (_, at) => +allowed.has(at));
    if (chooses) feed.legal = tensor(ort, [legal], legal.length);
    if (about.cases) feed.cases = tensor(ort, about.cases, about.columns);
    if (about.cases) feed.experience = tensor(ort, about.experience, 4);

    const { rows, scores, contributions, advice } = await this.session.run(feed);
    const matches = Array.from(rows.data, Number).filter((x) => x >= 0).map((row, place) => {
      const parts = contributions.data.subarray(place * about.features.length);
      const named = about.features.map(({ name }, at) => [name, parts[at]]);
      return { id: about.ids[row], row, score: scores.data[place], contributions: Object.fromEntries(named) };
    });
    const figures = Array.from(advice?.data ?? []);
    if (!chooses) return { matches, advice: figures, solution: Number.isFinite(figures[0]) ? figures[0] : null };
    return { matches, advice: figures, solution: this.#pick(figures, legal, options, places) };
  }

  /** As in the engine, an option without cases is tried if there is no other, or all others lose. */
  #pick(figures, legal, options, places) {
    const { about } = this, [worst, most] = about.reward_range;
    const best = figures.indexOf(figures.reduce((a, b) => Math.max(a, b)));
    const tried = about.experience?.some(([at]) => at != null && legal[at]) ?? legal.includes(1);
    const rated = about.advice === "reward" && (about.experience?.some((x) => x[0] != null && x[3]) ?? true);
    if (!tried) return options[0] ?? null;
    if (figures[best] <= (rated ? Math.fround(worst) : 0)) return null;
    const loses = rated && figures[best] < (worst + most) / 2;
    return loses && places.includes(-1) ? options[places.indexOf(-1)] : about.solutions[best];
  }

  /** Adds a case to a model that learns. Store `about` as JSON to keep it. */
  learn(id, record, solution, reward = null) {
    const { about } = this, [worst, best] = about.reward_range;
    if (!about.cases) throw new Error("This model cannot learn. Export it with --learning.");
    if (about.ids.includes(String(id))) throw new RangeError(`The id ${id} is taken. Give each case its own.`);
    const won = typeof reward === "boolean" ? +reward : (number(reward ?? worst) - worst) / (best - worst);
    if (!(won >= 0 && won <= 1)) throw new RangeError(`The reward is ${reward}, not from ${worst} to ${best}.`);
    const row = this.encode(record, true);
    const index = solution == null ? null : about.advice === "estimate" ? number(solution) : this.solutions.of(solution, true);
    about.cases.push(row);
    about.experience.push([index, 1, won, +(reward != null)]);
    about.ids.push(String(id));
  }
}

// The cases of a model that learns. They are kept in the metadata, which is the save file.
import * as values from "./values.js";

const { isDate, number, plain, read, valueAt } = values;
const ID_CHARACTERS = 1000;
/** A row of the input `experience`: solution, count, wins, outcomes and age. */
export const EXPERIENCE_WIDTH = 5;

const latest = (times) => times.reduce((most, x) => Math.max(most, x ?? -Infinity), -Infinity);

function flat(rows, width) {
  const numbers = new Float32Array(rows.length * width);
  rows.forEach((row, at) => row.forEach((x, column) => (numbers[at * width + column] = x ?? NaN)));
  return numbers;
}

function key(id) {
  const text = values.spelling(id);
  if (!values.strip(text)) throw new TypeError("which is blank");
  if (text.length > ID_CHARACTERS) throw new RangeError(`over ${ID_CHARACTERS} characters long`);
  return text;
}

function probability(value) {
  const chance = number(value);
  if (chance <= 0 || chance > 1) throw new RangeError("not a probability above 0 and at most 1");
  return chance;
}

export class Memory {
  #experience = null;

  constructor(about, encoder) {
    this.about = about;
    this.encoder = encoder;
    this.taken = new Set(about.ids);
    /** The input `cases`. It is replaced and never changed, for a question may be reading it. */
    this.cases = flat(about.cases, about.columns);
  }

  /** The input `experience`. A new case can change every age. */
  get experience() {
    if (this.#experience === null) {
      const { experience, times } = this.about;
      const now = latest(times);
      this.#experience = flat(experience, EXPERIENCE_WIDTH);
      times.forEach((time, row) => {
        this.#experience[(row + 1) * EXPERIENCE_WIDTH - 1] = now - (time ?? now);
      });
    }
    return this.#experience;
  }

  learn(id, given, solution, reward, propensity) {
    const { about, encoder } = this;
    id = read("The id", plain(id), key);
    if (this.taken.has(id)) throw new RangeError(`The id ${id} is taken. Give each case its own.`);
    if (solution !== null) solution = read("The solution", solution, (x) => this.#solution(x));
    const won = reward === null ? 0 : read("The reward", reward, (x) => this.#scaled(x));
    const record = this.#record(id, given, solution, reward, propensity);
    const stamp = about.record.time ? record[about.record.time] : null;
    const time = stamp === null ? null : read(about.record.time, stamp, (x) => this.#instant(x));
    const [row, index] = encoder.allOrNothing(() => [
      encoder.row(record, true),
      solution === null ? null : read("The solution", solution, (x) => this.#index(x)),
    ]);

    // Nothing can fail from here on.
    if (stamp !== null) about.dated = isDate(stamp);
    if (about.only_forced) about.only_forced = about.only_forced.filter((at) => at !== index);
    this.#append(id, row, [index, 1, won, reward === null ? 0 : 1], time, record);
    while (about.learned.length > about.capacity) this.#dropOldest();
    this.#experience = null;
  }

  #solution(value) {
    if (!this.about.record.solution) throw new TypeError("but the schema names no solution");
    return this.encoder.solution(value);
  }

  #index(solution) {
    if (this.about.advice === "estimate") return number(solution);
    return this.about.advice ? this.encoder.solutions.of(solution, true) : null;
  }

  /** A reward as a share of the range. True is the best reward, and false the worst. */
  #scaled(reward) {
    const [worst, best] = this.about.reward_range;
    const truth = values.truth(reward);
    const share = truth === null ? (number(reward) - worst) / (best - worst) : Number(truth);
    if (share < 0 || share > 1) throw new RangeError(`not from ${worst} to ${best}`);
    return share;
  }

  /** The experience under the schema's field names, as `cbr add` reads it. */
  #record(id, given, solution, reward, propensity) {
    const names = this.about.record;
    const find = (name) => plain(valueAt(given, name));
    const record = new Map([[names.id, id], ...Object.entries(names.constants)]);
    const put = (name, value) => value != null && record.set(name, value);

    for (const { name } of this.encoder.fields) {
      if (!record.has(name)) put(name, find(name));
    }
    if (Array.isArray(names.solution)) {
      for (const name of names.solution) put(name, solution?.[name]);
    } else {
      put(names.solution, solution);
    }
    if (names.outcome || !record.has("reward")) put(names.outcome ?? "reward", reward);
    if (names.time) put(names.time, find(names.time) ?? this.#now());
    if (names.propensity) {
      const chance = propensity ?? find(names.propensity);
      if (chance !== null) put(names.propensity, read("The propensity", chance, probability));
    }
    return Object.fromEntries(record);
  }

  /** The time for a record that has none: the clock, or the next tick. */
  #now() {
    const { dated, record, times } = this.about;
    const field = this.encoder.fields.find(({ name }) => name === record.time);
    if (dated ?? field?.type === "date") return new Date().toJSON();
    const last = latest(times);
    return Number.isFinite(last) ? last + 1 : 1;
  }

  #instant(time) {
    const { dated } = this.about;
    const instant = isDate(time) ? values.days(time) : number(time);
    if (dated === true && !isDate(time)) throw new TypeError("a tick, and the cases have dates");
    if (dated === false && isDate(time)) throw new TypeError("a date, and the cases have ticks");
    return instant;
  }

  #append(id, row, experience, time, record) {
    const { about } = this;
    const cases = new Float32Array(this.cases.length + row.length);
    cases.set(this.cases);
    cases.set(row, this.cases.length);
    this.cases = cases;
    this.taken.add(id);
    about.ids = [...about.ids, id]; // A question under way keeps the old list.
    about.cases.push(row);
    about.experience.push(experience);
    about.times.push(time);
    about.learned.push(record);
  }

  /** Drops the oldest learned case. It follows the shipped cases, which stay. */
  #dropOldest() {
    const { about } = this;
    const row = about.ids.length - about.learned.length;
    const start = row * about.columns;
    this.cases = this.cases.copyWithin(start, start + about.columns).subarray(0, -about.columns);
    this.taken.delete(about.ids[row]);
    for (const list of [about.ids, about.cases, about.experience, about.times]) list.splice(row, 1);
    about.learned.shift();
  }
}

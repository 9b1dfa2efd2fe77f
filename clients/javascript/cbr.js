// Asks a case base that `cbr export -o x.onnx` wrote. docs/clients.md is the manual.
// The model makes every decision. This client encodes, runs and decodes.
import { Encoder } from "./encoding.js";
import { EXPERIENCE_WIDTH, Memory } from "./memory.js";
import { isMapping, plain } from "./values.js";

const LAST_BELOW_ONE = 1 - 2 ** -24; // float32 would round a larger random number up to 1.

function needCurrent(session, about) {
  if (about?.format !== 1) throw new Error(`This client reads format 1, not ${about?.format}.`);
  if (!about.record || (about.advice && !session.outputNames.includes("choice"))) {
    throw new Error("The model or its metadata is from an older cbr. Export it again.");
  }
}

function needRecord(name, value) {
  if (!isMapping(value) || value instanceof Map) {
    throw new TypeError(`The ${name} is not a plain object of fields and their values.`);
  }
}

/** An output's one number. Null if it is NaN, or if the model has no such output. */
const single = (output) => (output ? plain(Number(output.data[0])) : null);

export class CaseBase {
  #encoder;
  #memory;
  #random;

  /**
   * `ort` is ONNX Runtime, `model` the model's address or bytes, and `about` its parsed metadata,
   * or a save. `options.random` takes the place of `Math.random`, for seeded play.
   */
  static async open(ort, model, about, options) {
    return new CaseBase(ort, await ort.InferenceSession.create(model), about, options);
  }

  constructor(ort, session, about, { random = Math.random } = {}) {
    needCurrent(session, about);
    this.ort = ort;
    this.session = session;
    /** The metadata, with all that has been learned. Store it as JSON to keep it. */
    this.about = about;
    this.#random = random;
    this.#encoder = new Encoder(about);
    this.#memory = about.cases ? new Memory(about, this.#encoder) : null;
  }

  /** A record as a row of the model. Fields that the model does not read are passed over. */
  encode(record) {
    return this.#encoder.row(record);
  }

  /**
   * The nearest cases, and the advice among the legal options; among all, if none are given.
   * `explore`, from 0 to 1, is the chance of choosing by Thompson sampling.
   */
  async ask(query, among = null, { explore = 0 } = {}) {
    const { ids, columns, rules } = this.about;
    const row = this.#queryRow(query);
    const { options, legal } = this.#encoder.legal(among);
    const chooses = this.session.inputNames.includes("legal");
    if (!chooses && (options.length || explore)) {
      throw new TypeError("This model cannot choose among options: its solution is no category.");
    }

    const feed = { query: this.#oneRow(chooses ? [...row, ...this.#exploration(explore)] : row) };
    if (chooses) feed.legal = this.#oneRow(legal.length ? legal : [0]);
    if (this.#memory) {
      feed.cases = this.#rows(this.#memory.cases, columns);
      feed.experience = this.#rows(this.#memory.experience, EXPERIENCE_WIDTH);
    }
    const outputs = await this.session.run(feed);

    const solution = chooses ? (options[single(outputs.choice)] ?? null) : single(outputs.advice);
    return {
      solution,
      confidence: single(outputs.confidence),
      novelty: single(outputs.novelty),
      propensity: solution === null ? null : single(outputs.propensity),
      rule: rules?.[single(outputs.rule)] ?? null,
      options,
      advice: Array.from(outputs.advice?.data ?? []).slice(0, chooses ? options.length : 1),
      matches: this.#matches(outputs, ids),
    };
  }

  /**
   * Adds a case to a model that learns, and past its capacity drops the oldest learned one.
   * `propensity` is that of the answer that was acted on. A call that throws changes nothing.
   */
  learn(id, record, solution, reward = null, { propensity = null } = {}) {
    this.#needMemory();
    needRecord("record", record);
    this.#memory.learn(id, record, plain(solution), plain(reward), plain(propensity));
  }

  /** What has been learned, oldest first, as JSON Lines that `cbr add` reads. */
  jsonLines() {
    this.#needMemory();
    return this.about.learned.map((record) => `${JSON.stringify(record)}\n`).join("");
  }

  #needMemory() {
    if (!this.#memory) throw new Error("This model cannot learn. Export it with --learning.");
  }

  #queryRow(query) {
    needRecord("query", query);
    const row = this.encode(query);
    const hasValues = Object.values(query).some((x) => typeof x !== "object" && plain(x) !== null);
    if (hasValues && row.every(Number.isNaN)) {
      const names = this.about.features.map(({ name }) => name);
      throw new TypeError(`The query has none of the features ${names.join(", ")}.`);
    }
    return row;
  }

  /** The last two columns of a query. Only a question that explores draws a random number. */
  #exploration(explore) {
    if (typeof explore !== "number" || !(explore >= 0 && explore <= 1)) {
      throw new RangeError(`explore is ${explore}, not a number from 0 to 1.`);
    }
    const draw = explore ? this.#random.call(null) : 0;
    if (!(draw >= 0 && draw < 1)) {
      throw new RangeError(`random gave ${draw}, not a number from 0 to below 1.`);
    }
    return [explore, Math.min(draw, LAST_BELOW_ONE)];
  }

  #oneRow(numbers) {
    return this.#rows(Float32Array.from(numbers), numbers.length);
  }

  #rows(numbers, width) {
    return new this.ort.Tensor("float32", numbers, [numbers.length / width, width]);
  }

  #matches({ rows, scores, contributions }, ids) {
    const { features } = this.about;
    const found = Array.from(rows.data, Number).filter((row) => row >= 0);
    return found.map((row, place) => {
      const parts = contributions.data.subarray(place * features.length);
      const named = Object.fromEntries(features.map(({ name }, at) => [name, parts[at]]));
      return { id: ids[row], row, score: scores.data[place], contributions: named };
    });
  }
}

// Takes the steps of each suite in a file of vectors, and prints what the client gave for each.
import { given, open } from "./node.mjs";

const OWN_TYPES = {
  day: new Date(Date.UTC(2025, 2, 31, 12)),
  player: 76561198000000002n,
  share: 0.1,
  weekday: "MONDAY",
  place: Float32Array.of(1, 2),
  tags: new Set(["fog"]),
  bag: new Map([["fog", 2]]),
  x: NaN,
};

async function run({ model, about, steps }) {
  let base, draw;
  const actions = {
    async open({ saved }) {
      const start = saved ?? JSON.parse(JSON.stringify(base?.about ?? about));
      base = await open(model, start, { random: () => draw });
    },
    encode: ({ record }) => ({ row: base.encode(record) }),
    encodeOwnTypes: () => ({ row: base.encode(OWN_TYPES) }),
    ask({ query, among, explore, random }) {
      draw = random;
      return explore ? base.ask(query, among, { explore }) : base.ask(query, among);
    },
    learn: ({ id, record, solution, reward, propensity }) =>
      base.learn(id, record, solution, reward, { propensity }),
    async askWhileLearning(step) {
      const answer = actions.ask(step);
      actions.learn(step);
      return answer;
    },
    save: () => ({ saved: JSON.stringify(base.about), lines: base.jsonLines() }),
  };
  const results = [];
  for (const step of steps) {
    try {
      results.push((await actions[step.action](step)) ?? {});
    } catch (error) {
      results.push({ error: error.message });
    }
  }
  return results;
}

const results = [];
for (const suite of given) results.push(await run(suite));
console.log(JSON.stringify(results));

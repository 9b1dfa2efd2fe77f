// Takes the steps of each suite in a file of vectors, and prints what the client gave for each.
import { given, open } from "./node.mjs";

async function run({ model, about, steps }) {
  let base, draw;
  const actions = {
    async open({ saved }) {
      const start = saved ?? JSON.parse(JSON.stringify(base?.about ?? about));
      base = await open(model, start, { random: () => draw });
    },
    encode: ({ record }) => ({ row: base.encode(record) }),
    ask({ query, among, explore, random }) {
      draw = random;
      return explore ? base.ask(query, among, { explore }) : base.ask(query, among);
    },
    learn: ({ id, record, solution, reward, propensity }) =>
      base.learn(id, record, solution, reward, { propensity }),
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

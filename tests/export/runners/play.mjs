// Plays each simulated game in a file with a model that learns, and prints what it chose.
import { given, open } from "./node.mjs";

async function play({ model, about, rounds, explore }) {
  let draw;
  const base = await open(model, about, { random: () => draw });
  const chosen = [];
  const milliseconds = [];
  for (const [at, { state, chances, luck, random }] of rounds.entries()) {
    draw = random;
    const start = performance.now();
    const { solution } = await base.ask(state, chances.keys(), { explore });
    base.learn(at, state, solution, luck < chances[solution]);
    milliseconds.push(performance.now() - start);
    chosen.push(solution);
  }
  return { chosen, milliseconds, saveBytes: Buffer.byteLength(JSON.stringify(base.about)) };
}

const results = [];
for (const game of given) results.push(await play(game));
console.log(JSON.stringify(results));

// docs/shipping.md says how to export tactics.onnx and serve this page.
import * as ort from "../../../clients/javascript/node_modules/onnxruntime-web/dist/ort.wasm.min.mjs";
import { CaseBase } from "../../../clients/javascript/cbr.js";

// The made-up rules of simulate_battles.py. The general is not told them.
const COUNTERS = { zerg: "turtle", terran: "flank", protoss: "rush" };
const MAPS = { "Lost Mesa": "hills", Greenwood: "forest", "Salt Flats": "plains", "Twin Ridge": "hills" };
const TACTICS = ["rush", "flank", "turtle"];
const chance = (battle, tactic) =>
  0.3 + 0.45 * (COUNTERS[battle.opponent_race] === tactic) + (battle.army_size - battle.enemy_size) / 400;

const part = (id) => document.getElementById(id);
const oneOf = (choices) => choices[Math.floor(Math.random() * choices.length)];
const army = () => 10 + Math.floor(Math.random() * 141);
const wins = { you: 0, general: 0 };
let general, battle, round = 0;

function nextBattle() {
  const map = oneOf(Object.keys(MAPS));
  battle = { opponent_race: oneOf(Object.keys(COUNTERS)), army_size: army(), enemy_size: army(), terrain: MAPS[map], map };
  part("battle").textContent = `Battle ${++round}: your ${battle.army_size} units meet ` +
    `${battle.enemy_size} ${battle.opponent_race} in the ${battle.terrain} of ${map}.`;
}

function fill(table, caption, names, rows) {
  table.replaceChildren();
  table.createCaption().textContent = caption;
  table.createTHead().insertRow().append(
    ...names.map((name) => Object.assign(document.createElement("th"), { textContent: name })));
  const body = table.createTBody();
  for (const row of rows) {
    const line = body.insertRow();
    for (const cell of row) line.insertCell().textContent = typeof cell === "number" ? cell.toFixed(2) : cell;
  }
  table.hidden = false;
}

function explain({ matches, advice }) {
  const { features, solutions, experience } = general.about;
  fill(part("options"), "What the general expected", ["tactic", "chance to win"],
    solutions.map((tactic, at) => [tactic, advice[at]]));
  fill(part("precedents"), "The nearest past battles, and what each feature added to their scores",
    ["battle", "tactic", "won", "score", ...features.map(({ name }) => name.replace("_", " "))],
    matches.map(({ id, row, score, contributions }) => {
      const [tactic, , won, fought] = experience[row];
      return [id, solutions[tactic], `${won} of ${fought}`, score, ...features.map(({ name }) => contributions[name])];
    }));
}

async function fight(yours) {
  const fought = battle, number = round, luck = Math.random();
  nextBattle();
  const answer = await general.ask(fought, TACTICS), theirs = answer.solution;
  const won = (tactic) => luck < chance(fought, tactic);
  const said = (tactic) => `chose ${tactic} and ${won(tactic) ? "won" : "lost"}`;
  wins.you += won(yours);
  wins.general += won(theirs);
  explain(answer);
  for (const tactic of new Set([yours, theirs])) general.learn(`new ${number} ${tactic}`, fought, tactic, won(tactic));
  part("result").textContent = `Battle ${number}, against ${fought.opponent_race}: you ${said(yours)}. ` +
    `The general ${said(theirs)}. You ${wins.you}, the general ${wins.general}. ` +
    `It remembers ${general.about.ids.length} battles.`;
}

try {
  const reply = await fetch("tactics.onnx.json");
  if (!reply.ok) throw new Error("There is no tactics.onnx.json here. Export the base first.");
  general = await CaseBase.open(ort, "tactics.onnx", await reply.json());
  part("tactics").append(...TACTICS.map((tactic) =>
    Object.assign(document.createElement("button"), { textContent: tactic, onclick: () => fight(tactic) })));
  nextBattle();
} catch (error) {
  part("battle").textContent = error.message;
}

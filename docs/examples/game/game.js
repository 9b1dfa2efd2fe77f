// docs/clients.md says how to export tactics.onnx and serve this page.
import * as ort from "../../../clients/javascript/node_modules/onnxruntime-web/dist/ort.wasm.min.mjs";
import { CaseBase } from "../../../clients/javascript/cbr.js";

// The made-up odds of simulate_battles.py. The general is not told them.
const COUNTERS = { zerg: "turtle", terran: "flank", protoss: "rush" };
const MAPS = {
  "Lost Mesa": "hills", Greenwood: "forest", "Salt Flats": "plains", "Twin Ridge": "hills",
};
const TACTICS = ["rush", "flank", "turtle"];
const EXPLORE = 1; // Each tactic is tried as often as it is likely to be the best.

function chance({ opponent_race, army_size, enemy_size }, tactic) {
  return 0.3 + 0.45 * (COUNTERS[opponent_race] === tactic) + (army_size - enemy_size) / 400;
}

const part = (id) => document.getElementById(id);
const element = (tag, properties) => Object.assign(document.createElement(tag), properties);
const oneOf = (choices) => choices[Math.floor(Math.random() * choices.length)];
const army = () => 10 + Math.floor(Math.random() * 141);

function percent(share) {
  if (share < 0.01) return "under 1%";
  return share > 0.99 ? "over 99%" : `${Math.round(100 * share)}%`;
}

const visit = Date.now().toString(36); // Keeps the ids of two visits apart in the original base.
const wins = { you: 0, general: 0 };
let general;
let battle;
let round = 0;

function nextBattle() {
  const map = oneOf(Object.keys(MAPS));
  const opponent_race = oneOf(Object.keys(COUNTERS));
  battle = { opponent_race, army_size: army(), enemy_size: army(), terrain: MAPS[map] };
  part("battle").textContent = `Battle ${++round}: your ${battle.army_size} units meet ` +
    `${battle.enemy_size} ${opponent_race} in the ${battle.terrain} of ${map}.`;
}

function fill(table, caption, names, rows) {
  table.replaceChildren();
  table.createCaption().textContent = caption;
  const heads = names.map((name) => element("th", { textContent: name }));
  table.createTHead().insertRow().append(...heads);
  const body = table.createTBody();
  for (const row of rows) {
    const line = body.insertRow();
    for (const cell of row) {
      line.insertCell().textContent = typeof cell === "number" ? cell.toFixed(2) : cell;
    }
  }
  table.hidden = false;
}

function reason({ solution, rule, confidence, propensity, options, advice }) {
  if (rule) return `The general obeyed ${rule}, which forces ${solution}.`;
  const sure = `The general is ${percent(confidence)} confident that ${solution} is best.`;
  const isFavourite = advice[options.indexOf(solution)] === Math.max(...advice);
  if (isFavourite) return sure;
  return `${sure} It was exploring, and tries this ${percent(propensity)} of the time.`;
}

function showOptions({ options, advice, rule }) {
  const rows = options.map((tactic, at) => [tactic, advice[at]]);
  fill(part("options"), "What the general expected", ["tactic", "chance to win"], rows);
  part("options").hidden = rule !== null; // A rule leaves nothing to weigh.
}

function showPrecedents({ matches }) {
  const { features, solutions, experience } = general.about;
  const names = features.map(({ name }) => name.replace("_", " "));
  const rows = matches.map(({ id, row, score, contributions }) => {
    const [tactic, , won, fought] = experience[row];
    const outcome = [id.replace(visit, "new"), solutions[tactic], `${won} of ${fought}`];
    return [...outcome, score, ...Object.values(contributions)];
  });
  const caption = "The nearest past battles, and what each feature added to their scores";
  fill(part("precedents"), caption, ["battle", "tactic", "won", "score", ...names], rows);
}

async function fight(yours) {
  const fought = battle;
  const number = round;
  const luck = Math.random();
  nextBattle();
  const answer = await general.ask(fought, TACTICS, { explore: EXPLORE });
  const theirs = answer.solution;
  part("reason").textContent = reason(answer);
  showOptions(answer);
  showPrecedents(answer);

  const won = (tactic) => luck < chance(fought, tactic);
  const id = (tactic) => `${visit} ${number} ${tactic}`;
  general.learn(id(theirs), fought, theirs, won(theirs), { propensity: answer.propensity });
  if (yours !== theirs) general.learn(id(yours), fought, yours, won(yours));

  wins.you += won(yours);
  wins.general += won(theirs);
  const said = (tactic) => `chose ${tactic} and ${won(tactic) ? "won" : "lost"}`;
  part("result").textContent = `Battle ${number}, against ${fought.opponent_race}: ` +
    `you ${said(yours)}. The general ${said(theirs)}. ` +
    `You ${wins.you}, the general ${wins.general}. ` +
    `It remembers ${general.about.ids.length} battles.`;
  offerDownload();
}

function offerDownload() {
  const link = part("download");
  URL.revokeObjectURL(link.href);
  link.href = URL.createObjectURL(new Blob([general.jsonLines()], { type: "application/jsonl" }));
  link.hidden = false;
}

try {
  const reply = await fetch("tactics.onnx.json");
  if (!reply.ok) throw new Error("There is no tactics.onnx.json here. Export the base first.");
  general = await CaseBase.open(ort, "tactics.onnx", await reply.json());
  for (const tactic of TACTICS) {
    const button = element("button", { textContent: tactic, onclick: () => fight(tactic) });
    part("tactics").append(button);
  }
  nextBattle();
} catch (error) {
  part("battle").textContent = error.message;
}

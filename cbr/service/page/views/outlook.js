// In a game, the steps that would likely follow the advice.
import { html } from "../html.js";
import { Table } from "../parts/tables.js";
import { clipped, figure, own, same, spelled } from "../values.js";
import { Cited } from "./evidence.js";

const MOST_FEATURES = 6;

// A forecast is seldom a round number. Of a large state, the features that have changed come first.
function described(state, before = {}) {
  const isKept = ([name, value]) => same(own(before, name), value);
  const all = Object.entries(state);
  const listed = all.length > MOST_FEATURES ? all.toSorted((a, b) => isKept(a) - isKept(b)) : all;
  const parts = listed.slice(0, MOST_FEATURES).map(([name, value]) =>
    `${name} ${clipped(typeof value === "number" ? figure(value) : spelled(value), 40)}`);
  if (all.length > MOST_FEATURES) parts.push(`and ${all.length - MOST_FEATURES} more`);
  return html`<bdi>${parts.join(", ")}</bdi>`;
}

export function Outlook({ of: moves = [] }) {
  if (!moves.length) return null;
  const row = (move, at) => [
    at + 1, described(move.state, moves[at - 1]?.state), clipped(spelled(move.solution)),
    figure(move.reward), figure(move.value), html`<${Cited} of=${move} />`,
  ];
  const last = moves.at(-1);
  return html`<h3>Likely next steps</h3>
    <p class="quiet">A step's value is the reward that is expected from that step to the end of the game.</p>
    <${Table} label="Likely next steps" rows=${moves.map(row)}
      columns=${["Step", "State", "Move", "Reward", "Value", "Rests on"]} />
    <p>${last.next ? html`The game then goes on from ${described(last.next, last.state)}.` : "The game then ends."}</p>`;
}

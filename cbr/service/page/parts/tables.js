// Tables, and their pages.
import { html } from "../html.js";
import { useOwned } from "../state.js";
import { whole } from "../values.js";
import { Button } from "./controls.js";

// A column or a row that is false is left out. On a narrow screen each row becomes a block.
export function Table({ label, columns, rows, wide }) {
  const shown = (cells) => cells.filter((_, at) => columns[at] !== false);
  const names = shown(columns);
  const table = html`<table class="stacks" aria-label=${label}>
    <thead><tr>${names.map((name) => html`<th scope="col">${name}</th>`)}</tr></thead>
    <tbody>${rows.filter(Boolean).map((row) => html`
      <tr>${shown(row).map((cell, at) => html`<td data-name=${names[at]}><div>${cell}</div></td>`)}</tr>`)}
    </tbody>
  </table>`;
  return wide ? html`<${Scroller} label=${label}>${table}<//>` : table;
}

export const Scroller = ({ label, children }) =>
  html`<div class="scroller" role="group" aria-label=${label} tabindex="0">${children}</div>`;

export function Pager({ count, offset, size, onOffset, of }) {
  if (count <= size && !offset) return null;
  const last = Math.max(0, Math.ceil(count / size) - 1) * size;
  const turns = { First: 0, Previous: Math.max(0, offset - size), Next: offset + size, Last: last };
  return html`<div class="row pager" role="group" aria-label=${`Pages of ${of}`}>
    ${offset < count && html`<span>
      ${whole(offset + 1)} to ${whole(Math.min(count, offset + size))} of ${whole(count)}
    </span>`}
    ${Object.entries(turns).map(([name, to]) => html`
      <${Button} aria-disabled=${Math.min(to, last) === offset}
        onClick=${() => onOffset(Math.min(to, last))}>${name}<//>`)}
  </div>`;
}

// Some of a list that is at hand, the pager for the rest, and how many items come before.
// The list is back at its start when its owner changes.
export function usePage(items, size, of, owner = "query") {
  const [wanted, onOffset] = useOwned(owner, 0);
  const offset = wanted < items.length ? wanted : 0;
  const pager = html`<${Pager} count=${items.length} ...${{ offset, size, onOffset, of }} />`;
  return [items.slice(offset, offset + size), pager, offset];
}

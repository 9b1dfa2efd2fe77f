// Small parts that every view uses.
import { html, useId, useLayoutEffect, useRef, useState } from "../html.js";
import { addressOf, entry, go, hold, reload, state } from "../state.js";
import { amount, own, same, typed, whole } from "../values.js";

export function Link({ to, children, ...rest }) {
  function follow(event) {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(to);
  }
  return html`<a href=${addressOf(to)} onClick=${follow} ...${rest}>${children}</a>`;
}

export const Button = ({ children, ...rest }) =>
  html`<button type="button" ...${rest}>${children}</button>`;

export function Form({ onSubmit, children, ...rest }) {
  const submit = (event) => {
    event.preventDefault();
    onSubmit();
  };
  return html`<form onSubmit=${submit} ...${rest}>${children}</form>`;
}

// A labelled input of text. `choices` are offered, and anything else may be typed.
export function Field({ label, hint, choices = [], onText, as = "input", children, ...rest }) {
  const id = useId();
  const list = choices.length > 0 && `${id}-choices`;
  return html`<div class="field">
    <label for=${id}>${label}</label>
    <${as} id=${id} list=${list || undefined} aria-describedby=${hint ? `${id}-hint` : undefined}
      autocomplete="off" onInput=${(event) => onText(event.target.value)} ...${rest} />
    ${list && html`<datalist id=${list}>
      ${choices.slice(0, 50).map(typed).sort().map((value) => html`<option value=${value} />`)}
    </datalist>`}
    ${children}
    ${hint && html`<small id=${`${id}-hint`}>${hint}</small>`}
  </div>`;
}

export function Select({ label, options, onChoice, ...rest }) {
  const id = useId();
  return html`<div class="field">
    <label for=${id}>${label}</label>
    <select id=${id} onChange=${(event) => onChoice(event.target.value)} ...${rest}>
      ${options.map(([option, name]) => html`<option value=${option}>${name}</option>`)}
    </select>
  </div>`;
}

// What an input needs to edit a value that is no text, so that "1." is not rewritten as it is typed.
export function useTyping(value, onValue, { usual, read = amount } = {}) {
  const [text, setText] = useState(null);
  return {
    value: text !== null && same(read(text), value) ? text : typed(value ?? usual),
    onBlur: () => setText(null),
    onInput: ({ target }) => {
      setText(target.value);
      onValue(read(target.value));
    },
  };
}

export const ValueField = ({ value, onValue, usual, read, ...rest }) =>
  html`<${Field} ...${rest} ...${useTyping(value, onValue, { usual, read })} />`;

// It stays open through new answers, and its content is made only then.
export function Disclosure({ name, summary, children }) {
  const open = own(state.unfolded, name) ?? false;
  const toggle = (event) => {
    event.preventDefault();
    hold(entry("unfolded", name, !open));
  };
  return html`<details open=${open}>
    <summary onClick=${toggle}>${summary}</summary>${open && children}
  </details>`;
}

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

// Some of a list that is at hand, and the pager for the rest.
export function usePage(items, size, of) {
  const [wanted, onOffset] = useState(0);
  const offset = wanted < items.length ? wanted : 0;
  const pager = html`<${Pager} count=${items.length} ...${{ offset, size, onOffset, of }} />`;
  return [items.slice(offset, offset + size), pager, offset];
}

export function Problem({ error, retry = reload }) {
  if (!error) return null;
  const passing = ![400, 403, 404, 413].includes(error.status);
  return html`<div class="problem" role="alert">
    <p>${error.message}</p>
    ${error.status === 413 && html`<p>
      Whoever runs the service can raise its limits, with --max-memory, --max-work and --max-body.
    </p>`}
    ${passing && html`<${Button} onClick=${retry}>Try again<//>`}
  </div>`;
}

export const Warnings = ({ of = [] }) =>
  [...new Set(of)].map((warning) => html`<p class="warning">${warning}</p>`);

// An answer that is awaited is marked as the old one, and one that failed is not shown at all.
// Either way its nodes stay, so that nothing in it closes or moves.
// A `quiet` one is part of another, and has no line of its own until it has nothing else to show.
export function Answer({ calls, status, quiet, children }) {
  const waiting = calls.some((each) => each.waiting);
  const error = calls.find((each) => each.error)?.error;
  const old = !error && calls.some((each) => each.reply) ? " Below is the previous answer." : "";
  return html`<div class="answer" aria-busy=${waiting}>
    ${!(quiet && old) && html`
      <p role="status" class="status">${waiting ? `Waiting for the service…${old}` : !error && status}</p>`}
    ${!waiting && html`<${Problem} error=${error} />`}
    <div class="answered" hidden=${Boolean(error)}>${children}</div>
  </div>`;
}

// How an action went. It may stand below a long form, so it comes into view.
export function Outcome({ of: { busy, error, said } }) {
  const node = useRef();
  useLayoutEffect(() => {
    if (error || said) node.current.scrollIntoView({ block: "nearest" });
  }, [error, said]);
  return html`<div ref=${node}>
    <p role="status" class="said">${busy ? "Waiting for the service…" : said}</p>
    ${error && html`<p role="alert" class="problem">${error}</p>`}
  </div>`;
}

export function Dialog({ title, onClose, children }) {
  const [node, id] = [useRef(), useId()];
  useLayoutEffect(() => {
    const dialog = node.current;
    dialog.showModal();
    return () => dialog.close(); // Which gives the focus back.
  }, []);
  return html`<dialog ref=${node} aria-labelledby=${id} onCancel=${onClose}>
    <div class="row"><h2 id=${id} class="grow">${title}</h2><${Button} onClick=${onClose}>Close<//></div>
    ${children}
  </dialog>`;
}

export const closeDialog = () => hold({ dialog: null });

// Inputs beside their results. Where these come below, a bar keeps their gist in view.
export function Panes({ label, gist, results, children }) {
  const [pane, bar] = [useRef(), useRef()];
  const skip = () => {
    pane.current.focus({ preventScroll: true });
    pane.current.scrollIntoView();
  };
  return html`
    <div class="inputs" onSubmit=${() => bar.current.checkVisibility() && skip()}>
      <${Button} class="skip" onClick=${skip}>Skip to the results<//>
      ${children}
      <button type="button" class="gist" ref=${bar} onClick=${skip}><span>${gist}</span> ↓</button>
    </div>
    <section class="results" ref=${pane} tabindex="0" aria-label=${label}>${results}</section>`;
}

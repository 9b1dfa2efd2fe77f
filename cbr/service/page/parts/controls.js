// Links, buttons and inputs.
import { html, useId, useState } from "../html.js";
import { addressOf, go } from "../state.js";
import { amount, same, typed } from "../values.js";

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

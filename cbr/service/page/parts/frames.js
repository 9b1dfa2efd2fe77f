// What holds other things: disclosures, dialogs and panes.
import { html, useId, useLayoutEffect, useRef } from "../html.js";
import { entry, hold, state } from "../state.js";
import { own } from "../values.js";
import { Button } from "./controls.js";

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

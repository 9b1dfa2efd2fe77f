// How a call stands: awaited, failed or answered.
import { html, useLayoutEffect, useRef } from "../html.js";
import { reload } from "../state.js";
import { Button } from "./controls.js";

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

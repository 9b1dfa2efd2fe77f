// Logging the present query's decision. Asking never logs; only this button does.
import { call } from "../api.js";
import { useBench } from "../bench.js";
import { useAction } from "../calls.js";
import { html } from "../html.js";
import { Outcome } from "../parts/answers.js";
import { Button, Link } from "../parts/controls.js";
import { requestFor } from "../requests.js";
import { mayWrite } from "../token.js";
import { Volatile } from "./case-parts.js";

function Logging({ request }) {
  const action = useAction();
  async function log() {
    const { key } = await call("recommend", { ...request, log: true, brief: true });
    return html`The decision is logged.${" "}
      <${Link} to=${{ view: "decisions", log: { open: key } }}>Open it, or give feedback<//>`;
  }
  return html`<div class="logging">
    ${action.said ? html`<${Volatile} />` : html`<${Button} onClick=${() => action.run(log)}>Log this decision<//>`}
    <${Outcome} of=${action} />
  </div>`;
}

// The button goes once it has worked, so that a second click logs nothing. Another query brings it back.
export function LogButton() {
  const bench = useBench();
  if (!mayWrite()) return null;
  if (bench.isWide) return html`<p class="quiet">To log this decision, choose one partition.</p>`;
  const request = requestFor(bench, "recommend");
  return html`<${Logging} key=${JSON.stringify(request)} request=${request} />`;
}

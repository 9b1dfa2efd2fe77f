// Logging the present query's decision. Asking never logs; only this button does.
import { call } from "../api.js";
import { useBench } from "../bench.js";
import { useAction } from "../calls.js";
import { html } from "../html.js";
import { Outcome } from "../parts/answers.js";
import { Button, Field, Link } from "../parts/controls.js";
import { Disclosure } from "../parts/frames.js";
import { withTexts } from "../records.js";
import { requestFor } from "../requests.js";
import { entry, hold, state } from "../state.js";
import { mayWrite } from "../token.js";
import { own } from "../values.js";
import { Volatile } from "./case-parts.js";

// These fields do not change the advice. With them, a purge can find one customer's decisions.
function LogOnlyFields() {
  const names = useBench().logOnlyFields;
  return names.length > 0 && html`<${Disclosure} name="log-only fields" summary="More fields to log"><div class="across">
    ${names.map((name) => html`<${Field} label=${name} value=${own(state.logOnlyTexts, name) ?? ""}
      onText=${(text) => hold(entry("logOnlyTexts", name, text || undefined))} />`)}
  </div><//>`;
}

function Logging({ request }) {
  const [bench, action] = [useBench(), useAction()];
  async function log() {
    const query = withTexts(bench, request.query, state.logOnlyTexts);
    const { key } = await call("recommend", { ...request, query, log: true, brief: true });
    hold({ logOnlyTexts: {} });
    return html`The decision is logged.${" "}
      <${Link} to=${{ view: "decisions", log: { open: key } }}>Open it, or give feedback<//>`;
  }
  return html`<div class="logging">
    ${action.said ? html`<${Volatile} />` : html`
      <${LogOnlyFields} /><${Button} onClick=${() => action.run(log)}>Log this decision<//>`}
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

// A long call: its progress, the means to stop it, and then its result.
import { startJob } from "../calls.js";
import { html } from "../html.js";
import { Problem, Warnings } from "../parts/answers.js";
import { Button } from "../parts/controls.js";
import { state } from "../state.js";
import { percent, same } from "../values.js";

// `body` is what would be sent now, which tells whether the result still holds.
export function Job({ route, body, show }) {
  const { running, progress, stop, error, reply, body: sent, written } = state.jobs[route] ?? {};
  const share = progress?.total ? progress.done / progress.total : undefined;
  const outdated = !same(sent, body) ? "The settings have changed since this was run."
    : written !== state.written && "The base may have changed since this was run.";
  return html`
    <p role="status" class="said">${running ? "Running…" : reply && (outdated || "Done.")}</p>
    ${running && html`<div class="row">
      <progress class="grow" aria-label="Progress" key=${share === undefined} ...${share && { value: share }} />
      <span>${progress?.stage ?? "preparing"} ${share !== undefined && percent(share)}</span>
      <${Button} onClick=${stop}>Stop<//>
    </div>`}
    <${Problem} error=${error} retry=${() => startJob(route, body)} />
    ${reply && html`<${Warnings} of=${reply.warnings} />${show(reply, sent)}`}`;
}

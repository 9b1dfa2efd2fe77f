import { useBench } from "../bench.js";
import { html } from "../html.js";
import { Warnings } from "../parts/answers.js";
import { Button } from "../parts/controls.js";
import { hold, set, state } from "../state.js";
import { mayWrite } from "../token.js";
import { NewCase } from "./case-forms.js";
import { CaseLink } from "./case-parts.js";
import { CaseTable } from "./case-table.js";
import { PartitionList } from "./partitions.js";

export function Browse() {
  const bench = useBench();
  const { search, offset, superseded } = state;
  return html`
    ${bench.identity.length > 0 && html`<${PartitionList} />`}
    <section class="card grow" aria-label="Cases">
      <div class="row">
        <h2 class="grow">Cases</h2>
        <label>
          <input type="checkbox" checked=${superseded}
            onChange=${() => set({ superseded: !superseded, offset: 0 })} /> Superseded only
        </label>
        ${mayWrite() && html`<${Button} onClick=${() => hold({ dialog: "add" })}>Add a case<//>`}
      </div>
      <${Warnings} of=${bench.info.warnings} />
      <${CaseTable} ...${{ search, offset, superseded }} onChange=${set}
        lead=${(each) => html`<${CaseLink} of=${bench.keyOf(each)} bare />`} />
    </section>
    ${state.dialog === "add" && html`<${NewCase} />`}`;
}

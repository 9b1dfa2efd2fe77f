// The changes that are being tried: saying so, downloading them, and storing them.
import { call } from "../api.js";
import { useBench } from "../bench.js";
import { useAction, useCall } from "../calls.js";
import { html } from "../html.js";
import { Answer, Outcome } from "../parts/answers.js";
import { Button } from "../parts/controls.js";
import { Dialog, closeDialog } from "../parts/frames.js";
import { Table } from "../parts/tables.js";
import { go, hold, state } from "../state.js";
import { mayStoreSchema } from "../token.js";
import { clipped, own, same, typed } from "../values.js";
import { Volatile } from "./case-parts.js";

const discard = () => go({ weights: {}, ranking: {}, draft: {} });

export function Download() {
  const { trial, schema } = useBench();
  const { run, error } = useAction({ writes: false });
  async function download() {
    const { toml } = await call("schema/preview", trial);
    const link = document.createElement("a");
    link.href = URL.createObjectURL(new Blob([toml], { type: "application/toml" }));
    link.download = `${schema.name || "schema"}.toml`;
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
  }
  return html`<${Button} class="download" onClick=${() => run(download)}>Download schema<//>
    ${error && html`<p role="alert" class="problem">${error}</p>`}`;
}

// Each key that differs, with its old and its new value.
function differences(old, next, path = []) {
  const deeper = path.length < (path[0] === "features" ? 3 : 2);
  if (same(old, next)) return [];
  if (!deeper) return [[path.join("."), ...[old, next].map((x) => clipped(typed(x)) || "not set")]];
  const names = new Set([...Object.keys(old ?? {}), ...Object.keys(next ?? {})]);
  return [...names].flatMap((name) => differences(own(old, name), own(next, name), [...path, name]));
}

function Storing() {
  const { trial, stored, isTrying } = useBench();
  const action = useAction();
  const preview = useCall("schema/preview", isTrying && trial);
  async function store() {
    if (!same(await call("schema"), stored)) {
      throw new Error("Someone has changed the stored schema. Nothing was stored: check the list again.");
    }
    await call("schema/set", { schema: preview.reply.schema });
    discard();
    return "The schema is stored.";
  }
  return html`<${Dialog} title="Store the schema" onClose=${closeDialog}>
    <${Answer} calls=${[preview]}>${preview.reply && html`
      <p class="warning">This replaces the stored schema, at once, for every partition and every client.</p>
      <${Volatile} />
      <${Table} label="Changes" columns=${["Key", "Stored", "New"]} rows=${differences(stored, preview.reply.schema)} />
      <${Button} class="primary" aria-disabled=${preview.waiting}
        onClick=${() => preview.waiting || action.run(store)}>Replace the stored schema<//>`}
    <//>
    <${Outcome} of=${action} />
  <//>`;
}

export const DraftBar = () => html`
  ${useBench().isTrying && html`<aside class="row trying" aria-label="Changes that are not stored">
    <span class="grow">You are trying changes. They are not stored.</span>
    ${state.view !== "model" && html`<${Download} />`}
    ${mayStoreSchema() && html`<${Button} onClick=${() => hold({ dialog: "store" })}>Store…<//>`}
    <${Button} onClick=${discard}>Discard<//>
  </aside>`}
  ${state.dialog === "store" && html`<${Storing} />`}`;

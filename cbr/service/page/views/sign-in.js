import { html, useState } from "../html.js";
import { Button, Field, Form } from "../parts/controls.js";
import { Dialog } from "../parts/frames.js";
import { hold, state } from "../state.js";
import { mayWrite, signIn, signOut, tokenIn, whyRefused } from "../token.js";

const NO_TOKEN = "That is not a whole token, which has three parts with dots between them.";

export function Account() {
  if (!state.token) return null;
  return html`<div class="row end">
    ${!mayWrite() && html`<span class="tag">read only</span>`}
    <${Button} onClick=${() => hold({ dialog: "token" })}>Change token<//>
    <${Button} onClick=${signOut}>Sign out<//>
  </div>`;
}

function TokenForm() {
  const [pasted, setPasted] = useState("");
  const [fault, setFault] = useState("");
  const submit = () => (tokenIn(pasted) ? signIn(tokenIn(pasted)) : setFault(NO_TOKEN));
  const why = fault || (state.refusal && whyRefused());
  return html`<${Form} onSubmit=${submit}>
    ${why && html`<p role="alert" class="problem">${why}</p>`}
    <${Field} label="Token" type="password" autofocus value=${pasted} onText=${setPasted}
      hint="It is kept until you sign out or close this tab." />
    <button class="primary">Use token</button>
  <//>`;
}

export const SignIn = () => (state.refusal || state.dialog === "token") && html`
  <${Dialog} title="Sign in" onClose=${() => hold({ refusal: null, dialog: null })}><${TokenForm} /><//>`;

// The service's public routes.
import { reworded } from "./labels.js";
import { hold, state } from "./state.js";
import { fromJson } from "./values.js";

// A call that takes long sends a line twice a second, so silence means that the service is stuck.
const PATIENCE_SECONDS = 15;
const LINES = "application/x-ndjson";

// `status` is the reply's, and 0 if none came.
class Failure extends Error {
  constructor(message, status = 0) {
    super(message);
    this.status = status;
  }
}

async function* linesOf(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk; !(chunk = await reader.read()).done; ) {
    const parts = chunk.value.split("\n");
    parts[0] = rest + parts[0];
    rest = parts.pop();
    yield parts;
  }
  yield rest ? [rest] : [];
}

async function read(response, heard, onProgress) {
  const type = response.headers.get("content-type");
  if (type !== LINES && type !== "application/json") return { status: response.status };
  for await (const lines of linesOf(response)) {
    heard();
    for (const line of lines.map(fromJson)) {
      if (type !== LINES) return { status: response.status, reply: line };
      if (line.status) return line;
      onProgress?.(line.progress);
    }
  }
  throw new Error("The reply was cut off.");
}

// The reply's messages come back in the screen's words. `labels` are those that only the caller knows.
export async function call(route, body, { signal, onProgress, labels } = {}) {
  const { token } = state;
  const silence = new AbortController();
  let timer, status, reply;
  const heard = () => {
    clearTimeout(timer);
    timer = setTimeout(() => silence.abort(), 1000 * PATIENCE_SECONDS);
  };
  try {
    heard();
    const response = await fetch(`v1/${route}`, {
      ...(route !== "schema" && { method: "POST", body: JSON.stringify(body) }),
      headers: {
        accept: `application/json, ${LINES}`,
        "content-type": "application/json",
        ...(token && { authorization: `Bearer ${token}` }),
      },
      signal: AbortSignal.any([silence.signal, signal].filter(Boolean)),
    });
    ({ status, reply } = await read(response, heard, onProgress));
  } catch {
    throw new Failure(silence.signal.aborted
      ? `Timed out: the service has not answered for ${PATIENCE_SECONDS} seconds.`
      : "The service cannot be reached. Is cbr serve still running?");
  } finally {
    clearTimeout(timer);
  }
  const say = (text) => reworded(text, body, labels);
  if (status === 200 && reply) {
    const { reason, warnings } = reply;
    return { ...reply, ...(reason && { reason: say(reason) }), ...(warnings && { warnings: warnings.map(say) }) };
  }
  const message = reply?.error ?? `The service, or a proxy before it, answered ${status}.`;
  if (status !== 401) throw new Failure(say(message), status);
  if (token === state.token) hold({ refusal: message });
  throw new Failure("This needs a valid token. Sign in to go on.", status);
}

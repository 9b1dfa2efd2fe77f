// The three ways in which a view uses the service: to show, to write, and to start a long job.
import { call } from "./api.js";
import { useLayoutEffect, useRef, useState } from "./html.js";
import { entry, hold, reload, state } from "./state.js";

// The answer to a body, fetched anew when that changes; or for no body, nothing.
//
// One request is under way at a time, and one more follows if the body changed meanwhile. So a
// late answer never wins, and a slow service gets no queue. Until then, or after a failure,
// `reply` is the last that came, `body` is what it answered, and `waiting` or `error` says so.
export function useCall(route, body, revision = state.asked, labels = undefined) {
  const wish = body ? JSON.stringify([route, body, revision]) : null;
  const [last, setLast] = useState({});
  const line = useRef({}).current;
  line.wanted = { wish, route, body, labels };
  useLayoutEffect(() => {
    if (!wish) setLast({});
    else if (!line.busy) follow(line, setLast);
  }, [wish]);
  useLayoutEffect(() => () => (line.wanted = {}), []);
  const waiting = wish !== null && last.wish !== wish;
  return wish ? { ...last, waiting } : {};
}

async function follow(line, setLast) {
  line.busy = true;
  for (let asked; line.wanted.wish && line.wanted.wish !== asked?.wish; ) {
    asked = line.wanted;
    try {
      const answered = { ...asked, reply: await call(asked.route, asked.body, { labels: asked.labels }) };
      if (line.wanted.wish) setLast(answered);
    } catch (error) {
      if (!error.status) asked = line.wanted; // A silent service would not answer that one either.
      const { wish } = asked;
      if (wish === line.wanted.wish) setLast((last) => ({ ...last, wish, error }));
    }
  }
  line.busy = false;
}

// `run` takes a function that makes the calls, and gives the sentence to show if they succeed.
export function useAction({ writes = true } = {}) {
  const [{ busy, error, said }, setOutcome] = useState({});
  async function run(act) {
    if (busy) return;
    setOutcome({ busy: true });
    try {
      setOutcome({ said: await act() });
    } catch (failure) {
      const unsure = writes && (failure.status === 0 || failure.status >= 500);
      setOutcome({ error: failure.message + (unsure ? " It may have been stored even so." : "") });
    }
    if (writes) reload();
  }
  return { run, busy, error, said };
}

export async function startJob(route, body) {
  state.jobs[route]?.stop();
  const stopper = new AbortController();
  const note = (parts) => stopper.signal.aborted || hold(entry("jobs", route, { ...job, ...parts }));
  const stop = () => hold(entry("jobs", route, undefined)); // A job that leaves the state is aborted.
  const job = { body, stop, stopper, written: state.written };
  const onProgress = (progress) => note({ running: true, progress });
  onProgress(null);
  try {
    note({ reply: await call(route, body, { signal: stopper.signal, onProgress }) });
  } catch (error) {
    note({ error });
  }
}

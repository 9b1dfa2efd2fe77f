import { $ } from "./dom.js";

// A 64-bit id does not fit in a JavaScript number, so it keeps its digits.
const exactly = (_, value, context) =>
  Math.abs(value) > Number.MAX_SAFE_INTEGER && /^-?\d+$/.test(context?.source) && typeof value === "number"
    ? JSON.rawJSON(context.source)
    : value;

export async function call(route, body) {
  const token = $("token").value.trim();
  const response = await fetch(`v1/${route}`, {
    method: body ? "POST" : "GET",
    headers: { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }) },
    body: body && JSON.stringify(body),
  }).catch(() => {
    throw new Error("The service cannot be reached. Is cbr serve still running?");
  });
  if (response.status === 401) $("login").hidden = false;
  const text = await response.text();
  const answer = response.headers.get("content-type") === "application/json" ? JSON.parse(text, exactly) : {};
  if (!response.ok) throw new Error(answer.error ?? `The service answered ${response.status}.`);
  return answer;
}

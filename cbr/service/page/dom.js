// Every node is built here, from strings that become text nodes. Nothing is ever parsed as HTML.
export const $ = (id) => document.getElementById(id);

export function el(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.flat().filter((child) => child != null && child !== false));
  return node;
}

export function fill(node, children) {
  node.replaceChildren(...children.filter(Boolean));
  node.hidden = !node.children.length;
}

export function spelled(value) {
  if (value == null) return "";
  if (value.rawJSON) return value.rawJSON;
  if (Array.isArray(value)) return value.map(spelled).join(", ");
  if (typeof value !== "object") return String(value);
  return "min" in value || "max" in value
    ? `${value.min ?? ""}..${value.max ?? ""}`
    : JSON.stringify(value);
}

export function table(names, rows) {
  return el("table", {},
    el("thead", {}, el("tr", {}, names.map((name) => el("th", { scope: "col" }, name)))),
    el("tbody", {}, rows.map((row) => el("tr", {}, row.map((cell) => el("td", {}, cell))))));
}

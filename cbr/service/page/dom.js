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
  if (Array.isArray(value) && value.length && value.every((item) => typeof item !== "object")) return value.join(", ");
  if (typeof value !== "object") return String(value);
  return "min" in value || "max" in value
    ? `${value.min ?? ""}..${value.max ?? ""}`
    : JSON.stringify(value);
}

// A field as the schema names it: a flat name, a path such as "me.hp", or a list of them.
export function valueAt(record, name) {
  if (Array.isArray(name)) return name.map((each) => valueAt(record, each));
  if (record == null || typeof record !== "object" || name == null) return undefined;
  if (Object.hasOwn(record, name)) return record[name];
  const holder = Object.keys(record).find((key) => name.startsWith(`${key}.`));
  return holder === undefined ? undefined : valueAt(record[holder], name.slice(holder.length + 1));
}

export function table(names, rows) {
  return el("table", {},
    el("thead", {}, el("tr", {}, names.map((name) => el("th", { scope: "col" }, name)))),
    el("tbody", {}, rows.map((row) => el("tr", {}, row.map((cell) => el("td", {}, cell))))));
}

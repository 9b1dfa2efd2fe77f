// Templates give Preact nodes, in which a string is always text. Nothing is ever parsed as HTML.
import htm from "./vendor/htm.js";
import { h } from "./vendor/preact.js";

export const html = htm.bind(h);
export { createContext, render } from "./vendor/preact.js";
export * from "./vendor/hooks.js";

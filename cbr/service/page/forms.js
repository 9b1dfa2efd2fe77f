// What is typed is held in the state, so that it outlasts a change of view, a new token and a reload.
import { entry, set, state } from "./state.js";
import { changed, own } from "./values.js";

// `field` gives the properties of an input. `close` forgets the texts, and folds the form's disclosure.
export function formCalled(name) {
  const texts = own(state.forms, name) ?? {};
  const clear = () => entry("forms", name, undefined);
  return {
    texts,
    field: (field, usual = "") => ({
      value: own(texts, field) ?? usual,
      onText: (text) => set(entry("forms", name, changed(own(state.forms, name), field, text))),
    }),
    clear: () => set(clear()),
    close: () => set({ ...clear(), ...entry("unfolded", name, undefined) }),
  };
}

export const randomId = () => `p${crypto.getRandomValues(new BigUint64Array(1))[0].toString(36)}`;

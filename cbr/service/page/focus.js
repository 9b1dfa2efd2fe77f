// A control often goes once it is pressed. The focus then stays on what was around it.
export function keepFocus() {
  let around = [];
  addEventListener("focusin", (event) => {
    around = event.composedPath().filter((each) => each.matches?.("body *"));
  });
  const observer = new MutationObserver(() => {
    if (!around.length || around[0].checkVisibility() || document.activeElement !== document.body) return;
    const heir = around.find((each) => each.checkVisibility()) ?? document.querySelector("main");
    if (!heir.hasAttribute("tabindex")) heir.tabIndex = -1;
    heir.focus({ preventScroll: true });
  });
  observer.observe(document.body, { childList: true, subtree: true });
}

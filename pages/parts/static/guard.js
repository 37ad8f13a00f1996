// What hurried hands do on any page: click twice, and close a tab with something typed in it.
if (!window.slicewatchGuard) {
  window.slicewatchGuard = true;
  const ACTING = '[data-testid^="stBaseButton-"], .sw button[value]';
  const MEANT_TO_REPEAT = '[data-testid="stPagination"], [data-testid="stButtonGroup"]';
  const MILLISECONDS_OF_IMPATIENCE = 10_000;
  const typedIn = new Set();
  let last = {};

  // The second click may land on whatever the first has put in that place.
  const isRepeat = (event, button) =>
    event.detail > 1 ||
    (button === last.button &&
      event.timeStamp - last.at < MILLISECONDS_OF_IMPATIENCE &&
      document.querySelector('[data-test-script-state="running"]'));

  const onClick = (event) => {
    const button = event.target.closest?.(ACTING);
    if (!button || button.closest(MEANT_TO_REPEAT)) return;
    if (isRepeat(event, button)) {
      event.preventDefault();
      event.stopPropagation();
    } else {
      last = { button, at: event.timeStamp };
      typedIn.clear();
    }
  };
  window.addEventListener("click", onClick, true);

  window.addEventListener("input", ({ target }) => {
    const isSelection = target.closest('[class*="st-key-url-"], .labeller') || target.role === "combobox";
    if (!isSelection && target.matches('textarea, input[type="text"]')) typedIn.add(target);
  });
  window.addEventListener("beforeunload", (event) => {
    const hasDraft = document.querySelector(".st-key-unsaved");
    if (hasDraft || [...typedIn].some((field) => field.isConnected && field.value)) event.preventDefault();
  });
}

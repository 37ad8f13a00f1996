// What hurried hands do on any page: click twice, go back, and close a tab that has text in it.
if (!window.slicewatchGuard) {
  window.slicewatchGuard = true;
  const ACTING = '[data-testid^="stBaseButton-"], .sw button[value]';
  const MEANT_TO_REPEAT = '[data-testid="stPagination"], [data-testid="stButtonGroup"], .st-key-steps';
  const MILLISECONDS_OF_IMPATIENCE = 10_000;
  const MILLISECONDS_OF_A_STEP = 3_000;
  const PIXELS_OF_A_TREMBLE = 4;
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
      last = { button, at: event.timeStamp, x: event.clientX, y: event.clientY };
      typedIn.clear();
    }
  };
  window.addEventListener("click", onClick, true);
  // Nor may it open a list or follow a link that has slid under the pointer.
  const onPress = (event) => {
    const isUnmoved = Math.hypot(event.clientX - last.x, event.clientY - last.y) < PIXELS_OF_A_TREMBLE;
    const isSoon = event.detail > 1 || event.timeStamp - last.at < MILLISECONDS_OF_A_STEP;
    if (!isUnmoved || !isSoon || !event.isTrusted || event.target.closest?.(ACTING)) return;
    if (event.type !== "pointerdown") event.preventDefault(); // that would hide the mouse's count
    event.stopPropagation();
  };
  for (const type of ["pointerdown", "mousedown", "pointerup", "click"]) window.addEventListener(type, onPress, true);

  // Following a link to another page, Streamlit first writes its query under the old page's path.
  // Back would go there, and not to what the user had chosen.
  const pushState = history.pushState.bind(history);
  let pushed = {};
  history.pushState = (state, title, link) => {
    const [to, at] = [new URL(link, location.href), performance.now()];
    const endsAStep = pushed.onlyQuery && at - pushed.at < MILLISECONDS_OF_A_STEP && to.search === location.search;
    pushed = { at, onlyQuery: to.pathname === location.pathname };
    if (endsAStep) history.replaceState(state, title, link);
    else pushState(state, title, link);
  };

  window.addEventListener("input", ({ target }) => {
    const isSelection = target.closest('[class*="st-key-url-"], .labeller') || target.role === "combobox";
    if (!isSelection && target.matches('textarea, input[type="text"]')) typedIn.add(target);
  });
  // A field sends its text only when it is left, so a key that saves leaves it first.
  window.addEventListener("keydown", (event) => {
    const button = document.querySelector('[class*="st-key-ctrl-s-"] button');
    if (!button || event.key !== "s" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    document.activeElement?.blur();
    setTimeout(() => button.click(), 100);
  });
  // On a phone a table's row is a card, whose cells say what they are.
  new MutationObserver(() => {
    for (const table of innerWidth > 700 ? [] : document.querySelectorAll("table.rows:not([data-titled])")) {
      const titles = [...(table.rows[0]?.cells ?? [])];
      table.dataset.titled = table.rows[1]?.cells.length > 2 && titles.every((cell) => cell.tagName === "TH");
      for (const cell of table.querySelectorAll("td")) cell.dataset.title = titles.length > 1 ? titles[cell.cellIndex]?.textContent ?? "" : "";
    }
  }).observe(document.body, { childList: true, subtree: true });
  // A change of page drops what the server has yet to read: marks, or the text of a field just left.
  let leftFieldAt = -Infinity;
  window.addEventListener("focusout", (event) => typedIn.has(event.target) && (leftFieldAt = event.timeStamp));
  const hasUnsentMarks = () => [...(window.slicewatchDesks?.values() ?? [])].some((desk) => desk.root.isConnected && desk.outbox.length);
  const afterSending = (event) => {
    const link = event.target.closest?.('[data-testid="stSidebarNavLink"]');
    if (!link || !event.isTrusted || event.ctrlKey || event.metaKey) return;
    if (!hasUnsentMarks() && event.timeStamp - leftFieldAt > MILLISECONDS_OF_A_STEP) return;
    event.preventDefault();
    event.stopPropagation();
    const waiting = setInterval(() => {
      const waited = performance.now() - event.timeStamp;
      const isIdle = document.querySelector('[data-test-script-state="notRunning"]');
      if (hasUnsentMarks() ? waited < MILLISECONDS_OF_IMPATIENCE : !isIdle && waited < MILLISECONDS_OF_A_STEP) return;
      clearInterval(waiting);
      link.click();
    }, 100);
  };
  window.addEventListener("click", afterSending, true);
  window.addEventListener("beforeunload", (event) => {
    const hasDraft = document.querySelector(".st-key-unsaved");
    if (hasDraft || [...typedIn].some((field) => field.isConnected && field.value)) event.preventDefault();
  });
}

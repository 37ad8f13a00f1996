// The keyboard desk of Labelling and Review. It moves on in the browser, so a key always belongs to
// the item on screen. A mark waits in the outbox, which is kept on disk, until the server has it.
const desks = (window.slicewatchDesks ??= new Map());
const MILLISECONDS = { betweenSends: 200, beforeRetry: 1500, forASecondDigit: 500 };
const ITEMS_AHEAD = 10;
const [OPEN, SKIP] = ["", "skip"];

function element(tag, className, text) {
  return Object.assign(document.createElement(tag), { className, textContent: text ?? "" });
}

// Storage may be full or switched off. Closing the tab then warns of what is unsent.
function tolerating(act) {
  try {
    return act();
  } catch {
    return undefined;
  }
}

// `desk.at` is an item's id, or null past the last one.
const positionOf = (desk) => (desk.at === null ? desk.data.ids.length : desk.data.ids.indexOf(desk.at));
const shelf = (desk) => `slicewatch marks ${desk.data.desk} `;
const bareNote = (desk, item) => `slicewatch note ${desk.data.desk} ${item}`;

function markOf(desk, item) {
  const unsent = desk.outbox.find((each) => each.item === item);
  const [value, note] = unsent ? [unsent.value, unsent.note] : Object.hasOwn(desk.data.marks, item) ? desk.data.marks[item] : [OPEN, ""];
  const isBare = value === OPEN && desk.data.isLabelling;
  return { value, note: isBare ? tolerating(() => localStorage.getItem(bareNote(desk, item))) ?? note : note };
}

function keep(desk) {
  const name = shelf(desk) + desk.client;
  tolerating(() => (desk.outbox.length ? localStorage.setItem(name, JSON.stringify(desk.outbox)) : localStorage.removeItem(name)));
}

// What a tab could not send before it was closed or reloaded.
function takeOverUnsent(desk) {
  for (const name of Object.keys(localStorage).filter((each) => each.startsWith(shelf(desk))).sort()) {
    for (const { item, value, note } of JSON.parse(localStorage.getItem(name))) {
      if (desk.data.ids.includes(item)) post(desk, item, value, note);
    }
    localStorage.removeItem(name);
  }
}

// A rater's note can be stored only with a label, so until then the browser keeps it.
function post(desk, item, value, note) {
  const isBare = value === OPEN && desk.data.isLabelling;
  tolerating(() => (isBare && note ? localStorage.setItem(bareNote(desk, item), note) : localStorage.removeItem(bareNote(desk, item))));
  if (isBare && markOf(desk, item).value === OPEN) return;
  desk.outbox = [...desk.outbox.filter((each) => each.item !== item), { item, value, note, number: ++desk.posted }];
  keep(desk);
}

function wanted(desk) {
  const at = positionOf(desk);
  const near = desk.data.ids.slice(Math.max(0, at - 2), at + ITEMS_AHEAD);
  return [desk.at, ...near].find((item) => item !== null && !desk.items.has(item)) ?? null;
}

// Called often. It sends when there is news, and again for as long as no answer comes.
function send(desk, atOnce = false) {
  const message = { client: desk.client, marks: desk.outbox, wanted: wanted(desk), at: desk.at };
  const isNews = JSON.stringify(message) !== desk.lastSent;
  const awaitsAnswer = desk.outbox.length || message.wanted !== null;
  const waited = performance.now() - desk.sentAt;
  if (isNews ? atOnce || waited > MILLISECONDS.betweenSends : awaitsAnswer && waited > MILLISECONDS.beforeRetry) {
    Object.assign(desk, { lastSent: JSON.stringify(message), sentAt: performance.now() });
    desk.setStateValue("outbox", { ...message, time: desk.sentAt });
  }
}

// The address names the item, so a reload or a pasted link comes back to it.
function move(desk, position) {
  const { ids, isLabelling, parameter } = desk.data;
  desk.at = ids[Math.max(0, Math.min(ids.length - !isLabelling, position))] ?? null;
  const here = new URL(location.href);
  if (desk.at === null) here.searchParams.delete(parameter);
  else here.searchParams.set(parameter, desk.at);
  tolerating(() => history.replaceState(history.state, "", here));
  desk.address = location.href;
  send(desk);
  draw(desk);
}

function give(desk, value) {
  if (!desk.items.has(desk.at) || !desk.data.mayMark) return;
  const [{ ids, isLabelling }, before] = [desk.data, markOf(desk, desk.at)];
  desk.undoable.push([desk.at, before.value]);
  post(desk, desk.at, !isLabelling && value === before.value ? OPEN : value, before.note);
  if (!isLabelling) return move(desk, positionOf(desk));
  desk.last = desk.at;
  const open = positionOf(desk) < ids.length - 1 ? -1 : ids.findIndex((item) => markOf(desk, item).value === OPEN);
  move(desk, open < 0 ? positionOf(desk) + 1 : open);
}

function undo(desk) {
  const [item, value] = desk.undoable.pop() ?? [];
  if (!desk.data.ids.includes(item)) return;
  post(desk, item, value, markOf(desk, item).note);
  desk.last = undefined;
  move(desk, desk.data.ids.indexOf(item));
}

function addChoice(desk, name) {
  const known = desk.choices.find((each) => each.value.toLowerCase() === name.toLowerCase());
  const numbered = desk.choices.filter((each) => !/\D/.test(each.key)).length;
  if (!known) desk.choices.splice(numbered, 0, { key: numbered < 9 ? String(numbered + 1) : "", value: name, title: name });
  return known?.value ?? name;
}

// On a scale past 9, a digit that could start a longer number waits a moment for the next.
function typeDigit(desk, digit) {
  const fitting = (typed) => desk.choices.filter((each) => each.key.startsWith(typed));
  if (!fitting(desk.typed + digit).length) giveTyped(desk);
  if (!fitting(desk.typed + digit).length) return;
  desk.typed += digit;
  clearTimeout(desk.typing);
  if (fitting(desk.typed).some((each) => each.key !== desk.typed)) desk.typing = setTimeout(() => giveTyped(desk), MILLISECONDS.forASecondDigit);
  else giveTyped(desk);
}

function giveTyped(desk) {
  const choice = desk.typed && desk.choices.find((each) => each.key === desk.typed);
  desk.typed = "";
  if (choice) give(desk, choice.value);
}

function draw(desk) {
  const { data, part, at } = desk;
  const [mark, total] = [markOf(desk, at), data.ids.length];
  const done = data.ids.filter((item) => markOf(desk, item).value !== OPEN).length;
  const isLate = desk.outbox.length && performance.now() - desk.heardAt > 2 * MILLISECONDS.beforeRetry;
  const state = isLate ? `${desk.outbox.length} kept in this browser until the server answers` : desk.outbox.length ? "saving…" : "all saved";
  const waits = data.isLabelling && mark.value === OPEN && mark.note ? " · this note waits here for a label" : "";
  part("place").textContent = at === null ? "The end" : `${data.isLabelling ? "Item" : "Case"} ${positionOf(desk) + 1} of ${total}`;
  part("done").textContent = `${done} done · ${state}${waits}`;
  part("bar").style.width = `${(100 * done) / total}%`;
  part("undo").disabled = !desk.undoable.length;
  part("skip").setAttribute("aria-pressed", mark.value === SKIP);
  const hasLast = desk.last !== undefined && desk.last !== at;
  Object.assign(part("last-note"), { hidden: !hasLast, placeholder: `A note on item ${data.ids.indexOf(desk.last) + 1}, just labelled (L)` });
  part("note").hidden = at === null;
  for (const [name, note] of [["note", mark.note], ["last-note", markOf(desk, desk.last).note]]) {
    if (desk.writing !== part(name) && part(name).value !== note) part(name).value = note;
  }

  // The server's templates have escaped users' text.
  const waiting = at !== null ? "Loading…" : done === total ? "Every item is done. Thank you." : "Some items are still open.";
  const view = desk.items.get(at) ?? element("p", "headline", waiting).outerHTML;
  if (desk.drawn.view !== view) part("item").innerHTML = desk.drawn.view = view;
  const keys = JSON.stringify([desk.choices, mark.value, desk.items.has(at)]);
  if (desk.drawn.keys === keys) return;
  desk.drawn.keys = keys;
  part("keys").replaceChildren(
    ...desk.choices.map(({ key, value, title }) => {
      const button = element("button", data.isLabelling ? "key" : "", data.isLabelling ? key : `${title} `);
      button.append(data.isLabelling ? element("div", "muted", title) : element("kbd", "", key.toUpperCase()));
      button.setAttribute("aria-pressed", mark.value === value);
      return Object.assign(button, { disabled: !desk.items.has(at) || !data.mayMark, onclick: () => give(desk, value) });
    }),
  );
}

function startWriting(desk, name) {
  if (desk.part(name).hidden || !desk.data.mayMark) return;
  desk.writing = desk.part(name);
  desk.writing.focus();
}

function stopWriting(desk) {
  const field = desk.writing;
  desk.writing = null;
  field?.blur();
  const name = desk.part("choice").value.trim().replace(/\s+/g, " ");
  desk.part("choice").value = "";
  if (name && addChoice(desk, name) !== markOf(desk, desk.at).value) give(desk, addChoice(desk, name));
}

// Once a field is chosen, keys are its text, even if something else has taken the focus.
function onKeyInAField(desk, event) {
  const field = desk.writing;
  if (event.isComposing) return;
  if (event.key === "Escape") desk.part("choice").value = "";
  if (["Enter", "Escape", "Tab"].includes(event.key)) return stopWriting(desk);
  if (event.target === field || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  field.value = event.key === "Backspace" ? field.value.slice(0, -1) : field.value + (event.key.length === 1 ? event.key : "");
  field.oninput?.();
  field.focus();
}

function onKey(desk, event) {
  if (desk.writing) return onKeyInAField(desk, event);
  const key = event.key.toLowerCase();
  const isUndo = key === "z" && (event.ctrlKey || event.metaKey);
  if (event.target.closest?.('input, textarea, [role="listbox"]') || document.querySelector(".st-key-say-no")) return;
  if (event.repeat || key === "shift" || (!isUndo && (event.ctrlKey || event.metaKey || event.altKey))) return;
  if (/^\d$/.test(key)) return typeDigit(desk, key);
  giveTyped(desk);
  const step = (by) => () => move(desk, positionOf(desk) + by);
  const actions = {
    ...{ b: step(-1), k: step(-1), arrowleft: step(-1), j: step(1), arrowright: step(1) },
    s: () => desk.data.isLabelling && give(desk, SKIP),
    u: () => undo(desk),
    n: () => startWriting(desk, desk.part("note").hidden ? "last-note" : "note"),
    l: () => startWriting(desk, "last-note"),
    c: () => startWriting(desk, "choice"),
    ...Object.fromEntries(desk.choices.map((each) => [each.key, () => give(desk, each.value)])),
  };
  if (isUndo || Object.hasOwn(actions, key)) {
    event.preventDefault();
    actions[isUndo ? "u" : key]();
  }
}

// Under a new address it opens on the item that this names, wherever it was left.
function enter(desk) {
  if (desk.host.firstElementChild !== desk.root) {
    desk.host.replaceChildren(desk.root);
    desk.writing?.focus();
  }
  if (desk.address === location.href && positionOf(desk) >= 0) return;
  const asked = new URL(location.href).searchParams.get(desk.data.parameter);
  Object.assign(desk, { at: desk.data.ids.includes(asked) ? asked : desk.data.start, last: undefined, address: location.href });
  draw(desk);
}

// While Streamlit has no connection it may take the desk away or cover it. The desk says itself
// what is unsent, so it stays in view. Out of view, no key counts.
function isInView(desk) {
  const isPageDone = document.querySelector('[data-test-script-state="notRunning"][data-test-connection-state="CONNECTED"]');
  if (isPageDone && desk.host.isConnected) enter(desk);
  else if (isPageDone || location.href !== desk.address) {
    desk.root.remove();
    Object.assign(desk, { address: null, writing: null });
    return false;
  }
  if (!desk.root.isConnected) document.querySelector('[data-testid="stMainBlockContainer"]')?.prepend(desk.root);
  for (const dialog of document.querySelectorAll('[role="dialog"]')) {
    if (dialog.textContent.startsWith("Connection error")) dialog.querySelector('[aria-label="Close"]')?.click();
  }
  return desk.root.isConnected;
}

function open(data) {
  const client = `${Date.now()}-${Math.random().toString(36).slice(2)}`;
  const root = Object.assign(document.createElement("template"), { innerHTML: data.frame }).content.firstElementChild;
  const part = (name) => root.querySelector(`[data-part="${name}"]`);
  const desk = { data, client, root, part, items: new Map(), choices: [...data.choices], outbox: [], undoable: [], drawn: {} };
  Object.assign(desk, { posted: 0, sentAt: -Infinity, typed: "" });
  part("back").onclick = () => move(desk, positionOf(desk) - 1);
  part("next").onclick = () => move(desk, positionOf(desk) + 1);
  Object.assign(part("skip"), { hidden: !data.isLabelling, onclick: () => give(desk, SKIP) });
  Object.assign(part("undo"), { hidden: !data.mayMark, onclick: () => undo(desk) });
  part("choice").hidden = data.isLabelling || !data.mayMark;
  part("note").readOnly = !data.mayMark;
  for (const [name, item] of [["note", () => desk.at], ["last-note", () => desk.last]]) {
    part(name).oninput = () => (post(desk, item(), markOf(desk, item()).value, part(name).value), draw(desk));
  }
  root.addEventListener("focusin", ({ target }) => target.matches("input") && (desk.writing = target));
  const inView = (act) => (event) => isInView(desk) && act(event);
  window.addEventListener("keydown", inView((event) => onKey(desk, event)), true);
  // The click that follows may leave the page.
  const onPointer = ({ target }) => (target !== desk.writing && stopWriting(desk), giveTyped(desk), send(desk, true));
  window.addEventListener("pointerdown", inView(onPointer), true);
  window.addEventListener("beforeunload", (event) => desk.outbox.length && event.preventDefault());
  setInterval(inView(() => (send(desk), draw(desk))), MILLISECONDS.betweenSends / 2);
  tolerating(() => takeOverUnsent(desk));
  return desk;
}

export default function ({ data, parentElement, setStateValue }) {
  // A desk outlives its place, which Streamlit may make anew at any draw.
  if (!desks.has(data.desk)) desks.set(data.desk, open(data));
  const desk = desks.get(data.desk);
  if (data.time >= desk.data.time) desk.data = data;
  Object.assign(desk, { setStateValue, host: parentElement.querySelector(".desk-place"), heardAt: performance.now() });
  for (const [item, view] of data.items) desk.items.set(item, view);
  for (const { value } of data.choices) addChoice(desk, value);
  if (data.saved[0] === desk.client) desk.outbox = desk.outbox.filter((each) => each.number > data.saved[1]);
  keep(desk);
  desk.part("about").textContent = data.about;
  enter(desk);
  draw(desk);
}

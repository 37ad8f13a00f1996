// One item at a time. It moves on in the browser, so a label always belongs to the item that was on
// screen. A label waits in the outbox, which the browser keeps on disk, until the server has it.
const desks = (window.slicewatchDesks ??= new Map());
const MILLISECONDS = { betweenSends: 200, beforeRetry: 1500, forASecondDigit: 500, ofARedraw: 3000 };
const ITEMS_AHEAD = 15;

function element(tag, className, text) {
  const made = document.createElement(tag);
  made.className = className;
  made.textContent = text ?? "";
  return made;
}

function block(label, text, tone = "quiet") {
  const made = element("div", `answer stack ${tone}`);
  made.append(element("span", "label", label), element("div", "text", text));
  return made;
}

// `view` was drawn by the server's templates, which escape users' text.
function blocksOf({ fields, transcript: view }) {
  const made = fields.map(([name, text]) => block(name, text, ["Answer", "Left", "Right"].includes(name) ? "busy" : "quiet"));
  if (view) made.at(-1).lastChild.outerHTML = view;
  if (fields.at(-1)[0] !== "Right") return made;
  const pair = element("div", "pair");
  pair.append(...made.splice(-2));
  return [...made, pair];
}

const total = (desk) => desk.data.ids.length;
const idAt = (desk, position) => desk.data.ids[position];
const shelf = (desk) => `slicewatch labels ${desk.data.desk} `;

function keep(desk) {
  const name = shelf(desk) + desk.client;
  try {
    if (desk.outbox.length) localStorage.setItem(name, JSON.stringify(desk.outbox));
    else localStorage.removeItem(name);
  } catch {
    // Storage is full or switched off. Closing the tab then warns of what is unsent.
  }
}

// What a tab could not send before it was closed or reloaded.
function takeOverUnsent(desk) {
  try {
    const left = Object.keys(localStorage).filter((name) => name.startsWith(shelf(desk))).sort();
    for (const name of left) {
      for (const { item, value, note } of JSON.parse(localStorage.getItem(name))) {
        if (desk.data.ids.includes(item)) post(desk, item, value, note);
      }
      localStorage.removeItem(name);
    }
  } catch {
    // As above.
  }
}

function post(desk, item, value, note) {
  desk.labels.set(item, { value, note });
  desk.outbox = [...desk.outbox.filter((each) => each.item !== item), { item, value, note, number: ++desk.posted }];
  keep(desk);
}

function wanted(desk) {
  const near = Array.from({ length: ITEMS_AHEAD + 2 }, (_, n) => desk.position + n - 2);
  const lacks = (position) => position >= 0 && position < total(desk) && !desk.items.has(position);
  return [desk.position, ...near].find(lacks) ?? null;
}

// Called often. It sends when there is news, and again for as long as no answer comes.
function send(desk, atOnce = false) {
  const message = { client: desk.client, labels: desk.outbox, wanted: wanted(desk) };
  const isNews = JSON.stringify(message) !== desk.lastSent;
  const awaitsAnswer = desk.outbox.length || message.wanted !== null;
  const waited = performance.now() - desk.sentAt;
  if (isNews ? atOnce || waited > MILLISECONDS.betweenSends : awaitsAnswer && waited > MILLISECONDS.beforeRetry) {
    Object.assign(desk, { lastSent: JSON.stringify(message), sentAt: performance.now() });
    desk.setStateValue("outbox", { ...message, at: desk.sentAt });
  }
}

function move(desk, position) {
  desk.position = Math.max(0, Math.min(total(desk), position));
  send(desk);
  draw(desk, true);
}

function give(desk, value) {
  if (!desk.items.has(desk.position)) return;
  post(desk, idAt(desk, desk.position), value, desk.part("note").value);
  desk.last = desk.position;
  const open = desk.data.ids.findIndex((id) => !desk.labels.has(id));
  move(desk, desk.position < total(desk) - 1 || open < 0 ? desk.position + 1 : open);
}

// A note on an item that has no label yet waits for one.
function annotate(desk, position, note) {
  const item = idAt(desk, position);
  if (desk.labels.has(item)) post(desk, item, desk.labels.get(item).value, note);
  else desk.notes.set(item, note);
  draw(desk, false);
}

// On a scale past 9, a digit that could start a longer number waits a moment for the next.
function typeDigit(desk, digit) {
  const fits = (typed) => desk.data.keys.some((value) => String(value).startsWith(typed));
  if (!fits(desk.typed + digit)) giveTyped(desk);
  if (!fits(desk.typed + digit)) return;
  desk.typed += digit;
  clearTimeout(desk.typing);
  const couldGoOn = desk.data.keys.some((value) => String(value) !== desk.typed && String(value).startsWith(desk.typed));
  if (couldGoOn) desk.typing = setTimeout(() => giveTyped(desk), MILLISECONDS.forASecondDigit);
  else giveTyped(desk);
}

function giveTyped(desk) {
  const { typed } = desk;
  desk.typed = "";
  if (typed && desk.data.keys.includes(Number(typed))) give(desk, Number(typed));
}

function draw(desk, moved) {
  const { data, part, position } = desk;
  const item = desk.items.get(position);
  const label = desk.labels.get(idAt(desk, position));
  const isLate = desk.outbox.length && performance.now() - desk.heardAt > 2 * MILLISECONDS.beforeRetry;
  const state = isLate ? `${desk.outbox.length} kept in this browser until the server answers` : desk.outbox.length ? "saving…" : "all saved";
  part("place").textContent = position < total(desk) ? `Item ${position + 1} of ${total(desk)}` : "The end";
  part("done").textContent = `${desk.labels.size} done · ${state}`;
  part("bar").style.width = `${(100 * desk.labels.size) / total(desk)}%`;
  if (!moved && desk.drawn === item) return;
  desk.drawn = item;

  const finished = desk.labels.size === total(desk);
  const waiting = position < total(desk) ? "Loading…" : finished ? "Every item is done. Thank you." : "Some items are still open.";
  part("item").replaceChildren(
    ...(item ? blocksOf(item) : [element("p", "headline", waiting)]),
  );
  Object.assign(part("note"), { value: label?.note ?? desk.notes.get(idAt(desk, position)) ?? "", hidden: position >= total(desk) });
  Object.assign(part("last-note"), {
    value: desk.labels.get(idAt(desk, desk.last))?.note ?? "",
    hidden: desk.last === undefined || desk.last === position,
    placeholder: `A note on item ${desk.last + 1}, just labelled (L)`,
  });
  part("keys").replaceChildren(
    ...data.keys.map((value, at) => {
      const button = element("button", "key", String(value));
      if (data.captions[at]) button.append(element("div", "muted", data.captions[at]));
      button.setAttribute("aria-pressed", label?.value === value);
      button.disabled = !item;
      button.onclick = () => give(desk, value);
      return button;
    }),
  );
}

function onKey(desk, event) {
  if (event.target.closest?.("input, textarea")) {
    if (desk.root.contains(event.target) && ["Enter", "Escape"].includes(event.key)) event.target.blur();
    return;
  }
  if (event.repeat || event.ctrlKey || event.metaKey || event.altKey || event.key === "Shift") return;
  const back = () => move(desk, desk.position - 1);
  const actions = {
    s: () => give(desk, null),
    b: back,
    arrowleft: back,
    arrowright: () => move(desk, desk.position + 1),
    n: () => desk.part(desk.part("note").hidden ? "last-note" : "note").focus(),
    l: () => desk.part("last-note").focus(),
  };
  if (/^\d$/.test(event.key)) return typeDigit(desk, event.key);
  giveTyped(desk);
  if (Object.hasOwn(actions, event.key.toLowerCase())) {
    event.preventDefault();
    actions[event.key.toLowerCase()]();
  }
}

// After a lost connection Streamlit may take the desk away, and keys must count until it is drawn
// again. A server that has just started is slow to do that.
function isShown(desk) {
  if (location.href !== desk.seenUnder) desk.seenUnder = null;
  const isBeingDrawn = () => desk.seenUnder && !document.querySelector('.labeller, [data-test-script-state="notRunning"]');
  if (desk.root.isConnected || isBeingDrawn()) Object.assign(desk, { seenAt: performance.now(), seenUnder: location.href });
  return Boolean(desk.seenUnder) && performance.now() - desk.seenAt < MILLISECONDS.ofARedraw;
}

function open(data) {
  const client = `${Date.now()}-${Math.random().toString(36).slice(2)}`;
  const desk = { data, client, items: new Map(), labels: new Map(), notes: new Map(), outbox: [], typed: "" };
  Object.assign(desk, { posted: 0, sentAt: -Infinity, part: (name) => desk.root.querySelector(`[data-part="${name}"]`) });
  const whileShown = (act) => (event) => isShown(desk) && act(event);
  document.addEventListener("keydown", whileShown((event) => onKey(desk, event)));
  // The click that follows may leave the page.
  document.addEventListener("pointerdown", whileShown(() => (giveTyped(desk), send(desk, true))), true);
  window.addEventListener("beforeunload", whileShown((event) => desk.outbox.length && event.preventDefault()));
  setInterval(whileShown(() => (send(desk), draw(desk, false))), MILLISECONDS.betweenSends / 2);
  takeOverUnsent(desk);
  return desk;
}

function attach(desk, root) {
  desk.root = root;
  desk.part("back").onclick = () => move(desk, desk.position - 1);
  desk.part("skip").onclick = () => give(desk, null);
  desk.part("note").oninput = ({ target }) => annotate(desk, desk.position, target.value);
  desk.part("last-note").oninput = ({ target }) => annotate(desk, desk.last, target.value);
  desk.part("rubric").textContent = desk.data.rubric;
}

export default function ({ data, parentElement, setStateValue }) {
  // A desk outlives its elements, which Streamlit may make anew at any draw.
  if (!desks.has(data.desk)) desks.set(data.desk, open(data));
  const desk = desks.get(data.desk);
  const root = parentElement.querySelector(".labeller");
  const isNew = desk.root !== root;
  if (desk.view !== data.view) Object.assign(desk, { view: data.view, position: data.start });
  Object.assign(desk, { data, setStateValue, heardAt: performance.now() });
  if (isNew) attach(desk, root);
  for (const item of data.items) if (!desk.items.has(item.position)) desk.items.set(item.position, item);
  if (data.saved[0] === desk.client) desk.outbox = desk.outbox.filter((label) => label.number > data.saved[1]);
  keep(desk);
  // An answer to an older message knows less than this desk does.
  const isCurrent = data.saved[0] === desk.client ? data.saved[1] >= desk.posted : !desk.outbox.length && isNew;
  if (isCurrent) desk.labels.clear();
  for (const [item, [value, note]] of Object.entries(data.labels)) {
    if (!desk.labels.has(item)) desk.labels.set(item, { value, note });
  }
  draw(desk, isNew);
}

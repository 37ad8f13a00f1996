// One item at a time. It moves on in the browser, so a label always belongs to the item that was on
// screen, and the next one is there at once. Labels stay in the outbox until the server has them.
const desks = new WeakMap();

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

function send(desk) {
  desk.setStateValue("outbox", { client: desk.client, position: desk.position, labels: desk.outbox });
}

function move(desk, position) {
  desk.position = Math.max(0, Math.min(desk.data.total, position));
  send(desk);
  draw(desk, true);
}

function give(desk, value) {
  const item = desk.items.get(desk.position);
  if (!item) return;
  const label = { value, note: desk.part("note").value };
  desk.labels.set(desk.position, label);
  desk.outbox = [...desk.outbox, { ...label, item: item.id, number: ++desk.sent }];
  const isLast = desk.position === desk.data.total - 1;
  move(desk, isLast ? firstOpen(desk) : desk.position + 1);
}

function firstOpen(desk) {
  let position = 0;
  while (desk.labels.has(position)) position += 1;
  return position;
}

function draw(desk, moved) {
  const { data, part, position } = desk;
  const item = desk.items.get(position);
  const label = desk.labels.get(position);
  const place = position < data.total ? `Item ${position + 1} of ${data.total}` : "The end";
  part("place").textContent = place;
  part("done").textContent = `${desk.labels.size} done · ${desk.outbox.length ? "saving…" : "all saved"}`;
  part("bar").style.width = `${(100 * desk.labels.size) / data.total}%`;
  if (!moved && desk.drawn === item && item) return;
  desk.drawn = item;

  const finished = desk.labels.size === data.total;
  const waiting = position < data.total ? "Loading…" : finished ? "Every item is done. Thank you." : "Some items are still open.";
  part("item").replaceChildren(
    ...(item ? item.fields.map(([name, text]) => block(name, text, name === "Answer" ? "busy" : "quiet")) : [element("p", "headline", waiting)]),
  );
  part("note").value = label?.note ?? "";
  part("keys").replaceChildren(
    ...data.keys.map((value) => {
      const button = element("button", "key", String(value));
      button.setAttribute("aria-pressed", label?.value === value);
      button.disabled = !item;
      button.onclick = () => give(desk, value);
      return button;
    }),
  );
}

function onKey(desk, event) {
  if (event.target.closest?.("input, textarea")) {
    if (event.key === "Enter" || event.key === "Escape") desk.part("note").blur();
    return;
  }
  if (event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  const actions = { s: () => give(desk, null), b: () => move(desk, desk.position - 1), n: () => desk.part("note").focus() };
  actions.ArrowLeft = actions.b;
  actions.ArrowRight = () => move(desk, desk.position + 1);
  for (const value of desk.data.keys) actions[value] = () => give(desk, value);
  if (Object.hasOwn(actions, event.key)) {
    event.preventDefault();
    actions[event.key]();
  }
}

function open(root, data) {
  const part = (name) => root.querySelector(`[data-part="${name}"]`);
  const labels = new Map(data.labels.map(([position, value, note]) => [position, { value, note }]));
  const desk = { part, labels, items: new Map(), outbox: [], sent: 0, position: data.start };
  desk.client = Math.random().toString(36);
  const listening = new AbortController();
  desk.close = () => {
    // Streamlit also cleans up after a draw that the next one overtook. The outbox must outlive that.
    if (root.isConnected) return;
    listening.abort();
    desks.delete(root);
  };
  document.addEventListener("keydown", (event) => onKey(desk, event), listening);
  window.addEventListener("beforeunload", (event) => desk.outbox.length && event.preventDefault(), listening);
  part("back").onclick = () => move(desk, desk.position - 1);
  part("skip").onclick = () => give(desk, null);
  part("rubric").textContent = data.rubric;
  return desk;
}

export default function ({ data, parentElement, setStateValue }) {
  const root = parentElement.querySelector(".labeller");
  if (!desks.has(root)) desks.set(root, open(root, data));
  const desk = Object.assign(desks.get(root), { data, setStateValue });
  for (const item of data.items) if (!desk.items.has(item.position)) desk.items.set(item.position, item);
  desk.outbox = desk.outbox.filter((label) => label.number > (data.saved[desk.client] ?? 0));
  draw(desk, false);
  return desk.close;
}

// Shows HTML that the server escaped. Its links and buttons work without reloading the dashboard.
const shown = new WeakMap();

export default function ({ data, parentElement, setTriggerValue }) {
  const panel = parentElement.querySelector(".sw");
  panel.classList.toggle("read-only", !data.mayPress);
  if (shown.get(panel) !== data.html) {
    // Setting it again would close the rows that the user has opened.
    panel.innerHTML = data.html;
    shown.set(panel, data.html);
  }
  panel.onclick = (event) => {
    const button = event.target.closest("button[value]");
    if (button) {
      setTriggerValue("pressed", button.value);
    }
    const link = event.target.closest("a[href]");
    if (link && !event.metaKey && !event.ctrlKey && !event.shiftKey) {
      event.preventDefault();
      setTriggerValue("followed", link.getAttribute("href"));
    }
  };
}

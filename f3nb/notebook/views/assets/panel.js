// Shows the HTML that the kernel sends, and sends clicks back. Everything else happens in Python.

const TYPING_PAUSE_MS = 200;

function identity(element) {
  return element?.name || (element?.dataset?.action && `${element.dataset.action} ${element.dataset.argument}`);
}

// Replaces a part's HTML, and keeps what the user has typed, opened, focused and scrolled to.
function redraw(part, html) {
  const all = (selector) => [...part.querySelectorAll(selector)];
  const typed = new Map(all("input").filter((i) => i.value !== i.defaultValue).map((i) => [i.name, i]));
  const open = new Set(all("details[open][data-key]").map((details) => details.dataset.key));
  const focused = part.contains(document.activeElement) && identity(document.activeElement);
  const scrolled = all(".f3-graph")[0]?.scrollLeft;
  part.innerHTML = html;
  if (scrolled) all(".f3-graph")[0]?.scrollTo(scrolled, 0);
  for (const input of all("input")) {
    const old = typed.get(input.name);
    if (old && (old.defaultValue === input.defaultValue || "live" in input.dataset)) input.replaceWith(old);
  }
  for (const details of all("details[data-key]")) details.open ||= open.has(details.dataset.key);
  if (focused) all("input, [data-action]").find((each) => identity(each) === focused)?.focus({ preventScroll: true });
}

function render({ model, el }) {
  const root = document.createElement("div");
  root.className = "f3 f3-live-panel";
  // For front ends whose outputs the stylesheet's rules do not recognise.
  const style = root.appendChild(document.createElement("style"));
  style.textContent = `.f3-of-${model.get("saved_as")} { display: none }`;

  for (const name of ["head", "notice", "body"]) {
    const part = root.appendChild(document.createElement("div"));
    part.className = `f3-${name}`;
    if (name === "notice") part.setAttribute("aria-live", "polite");
    redraw(part, model.get(name));
    model.on(`change:${name}`, () => redraw(part, model.get(name)));
  }
  model.on("change:answered", () => root.removeAttribute("aria-busy"));

  function send(action, argument) {
    const inputs = Object.fromEntries([...root.querySelectorAll("input")].map((input) => [input.name, input.value]));
    root.setAttribute("aria-busy", "true");
    model.send({ action, argument, inputs });
  }
  function press(control) {
    if (control) send(control.dataset.action, control.dataset.argument);
  }

  // The second click of a double click would roll back twice.
  root.addEventListener("click", (event) => event.detail > 1 || press(event.target.closest("[data-action]")));
  root.addEventListener("keydown", (event) => {
    if (!["Enter", " "].includes(event.key) || event.shiftKey || event.ctrlKey || event.metaKey || event.altKey) return;
    event.stopPropagation(); // Or the notebook would take the key for one of its shortcuts.
    if (event.target.matches("g[data-action]")) {
      event.preventDefault();
      press(event.target);
    } else if (event.key === "Enter" && event.target.matches("input")) {
      press(event.target.closest(".f3-command")?.querySelector("[data-action]"));
    }
  });
  let pause;
  root.addEventListener("input", (event) => {
    clearTimeout(pause);
    if ("live" in event.target.dataset) pause = setTimeout(() => send(event.target.name, event.target.value), TYPING_PAUSE_MS);
  });

  el.appendChild(root);
  return () => clearTimeout(pause);
}

export default { render };

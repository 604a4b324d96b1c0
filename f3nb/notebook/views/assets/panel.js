// Shows the HTML that the kernel sends, and sends clicks back. Everything else happens in Python.

const TYPING_PAUSE_MS = 200;
const PATIENCE_MS = 2000;

function identity(element) {
  return element?.name || (element?.dataset?.action && `${element.dataset.action} ${element.dataset.argument}`);
}

// Replaces a part's HTML, and keeps what the user has typed, opened, focused and scrolled to.
function redraw(part, html) {
  // Kept for tables that are gone too, as a list is while one of its cards is open.
  const places = (part.places ??= new Map());
  const all = (selector) => [...part.querySelectorAll(selector)];
  const typed = new Map(all("input").filter((i) => i.value !== i.defaultValue).map((i) => [i.name, i]));
  const open = new Set(all("details[open][data-key]").map((details) => details.dataset.key));
  const focused = part.contains(document.activeElement) && identity(document.activeElement);
  const scrolled = all(".f3-graph .f3-wide")[0]?.scrollLeft;
  // A table is known by its first button.
  const tables = () => all(".f3-scroll").map((table) => [identity(table.querySelector("[data-action]")), table]);
  for (const [key, table] of tables()) places.set(key, [table.scrollLeft, table.scrollTop]);
  part.innerHTML = html;
  for (const [key, table] of tables()) if (key && places.has(key)) table.scrollTo(...places.get(key));
  if (scrolled) all(".f3-graph .f3-wide")[0]?.scrollTo(scrolled, 0);
  for (const input of all("input")) {
    const old = typed.get(input.name);
    // A view changes a live input's `data-live` when it fills the input in itself.
    const mark = (each) => each.dataset.live ?? each.defaultValue;
    if (old && mark(old) === mark(input)) input.replaceWith(old);
  }
  for (const details of all("details[data-key]")) details.open ||= open.has(details.dataset.key);
  if (focused) all("input, [data-action]").find((each) => identity(each) === focused)?.focus({ preventScroll: true });
}

// Why nothing can answer a panel, if so. Only JupyterLab and its relatives show their `kernel`.
function whyCutOff(panel, kernel) {
  if (kernel?.isDisposed || kernel?.status === "dead") return "Its kernel has stopped";
  if (!panel.comm_live) return "Its kernel was restarted or has stopped";
  if (kernel?.connectionStatus === "disconnected") return "The connection to its kernel is lost";
}

function whyWaiting(kernel) {
  if (!kernel) return "Waiting for the kernel. If it is busy, your click is applied when it is free. If it was restarted, run the cell again.";
  if (kernel.connectionStatus !== "connected") return "Waiting for the connection to the kernel to come back.";
  if (kernel.status === "idle") return "Waiting for the kernel's answer.";
  return "The kernel is busy. Your click is applied once it is free.";
}

async function render({ model, el }) {
  const panel = await model.widget_manager.get_model(model.get("panel").replace("IPY_MODEL_", ""));
  const kernel = model.widget_manager.kernel;
  const saved = `.f3-of-${panel.get("saved_as")}`;
  const listeners = {};
  const root = document.createElement("div");
  root.className = "f3 f3-live-panel";
  // For front ends whose outputs the stylesheet's rules do not recognise.
  const style = root.appendChild(document.createElement("style"));
  style.textContent = `${saved} { display: none }`;

  function addPart(name) {
    const part = root.appendChild(document.createElement("div"));
    part.className = `f3-${name}`;
    return part;
  }
  const parts = { head: addPart("head"), wait: addPart("wait"), notice: addPart("notice"), body: addPart("body") };
  for (const part of [parts.wait, parts.notice]) part.setAttribute("aria-live", "polite");
  for (const name of ["head", "notice", "body"]) {
    listeners[`change:${name}`] = () => redraw(parts[name], panel.get(name));
    redraw(parts[name], panel.get(name));
  }

  // The clicks that the kernel has yet to answer, oldest first, by their IDs.
  const unanswered = new Map();
  let patience, overdue;

  function showStanding() {
    root.ariaBusy = unanswered.size ? "true" : null;
    parts.wait.textContent = overdue ? whyWaiting(kernel) : "";
    const why = whyCutOff(panel, kernel);
    if (!why) return root.parentNode || el.appendChild(root);
    root.remove();
    const click = unanswered.size ? " Your last click got no answer." : "";
    const line = (el.closest(".jp-OutputArea") ?? document).querySelector(`${saved} .f3-why-saved`);
    if (line) line.textContent = `${why}, so this is the saved view.${click} Run the cell again for the live one.`;
  }
  async function losePatience() {
    overdue = true;
    showStanding();
    // Only the tab that restarts a kernel is told that its channels are gone, so the others must ask.
    const reply = await kernel?.requestCommInfo({ target_name: "jupyter.widget" }).catch(() => {});
    if (reply?.content.comms && !(panel.model_id in reply.content.comms)) panel.comm_live = false;
  }
  listeners.comm_live_update = showStanding;
  listeners["change:answered"] = () => {
    // The kernel answers in order, so an earlier click that is still here never reached it.
    for (const id of unanswered.keys()) if (unanswered.has(panel.get("answered"))) unanswered.delete(id);
    if (!unanswered.size) {
      clearTimeout(patience);
      overdue = false;
    }
    showStanding();
  };

  function transmit(id) {
    try {
      panel.send({ id, ...JSON.parse(unanswered.get(id)) }, {});
    } catch {
      panel.comm_live = false; // The channel went with an earlier kernel.
    }
  }
  function onConnection() {
    // A click or its answer may have been lost. The kernel knows by the ID which ones it has applied.
    if (kernel.connectionStatus === "connected" && panel.comm_live) for (const id of unanswered.keys()) transmit(id);
    showStanding();
  }
  function send(action, argument, once = false) {
    const inputs = Object.fromEntries([...root.querySelectorAll("input")].map((input) => [input.name, input.value]));
    const click = JSON.stringify({ action, argument, inputs });
    if (once && [...unanswered.values()].includes(click)) return;
    if (!unanswered.size) patience = setTimeout(losePatience, PATIENCE_MS);
    const id = Math.random().toString(36);
    unanswered.set(id, click);
    transmit(id);
    showStanding();
  }
  function press(control) {
    // Whoever presses a button again while the kernel is busy still means it once.
    if (control) send(control.dataset.action, control.dataset.argument, control.matches(".f3-button"));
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

  const signals = kernel
    ? [[kernel.connectionStatusChanged, onConnection], [kernel.statusChanged, showStanding], [kernel.disposed, showStanding]]
    : [];
  for (const [signal, slot] of signals) signal.connect(slot);
  panel.on(listeners);
  showStanding();
  return () => {
    for (const timer of [pause, patience]) clearTimeout(timer);
    for (const [signal, slot] of signals) signal.disconnect(slot);
    panel.off(listeners);
  };
}

export default { render };

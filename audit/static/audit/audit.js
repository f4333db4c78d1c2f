// On a phone the filters would fill the first screen.
if (matchMedia("(max-width: 767px)").matches && !document.querySelector(".errorlist")) {
  document.getElementById("filters").open = false;
}

// The live tail. The server sends the whole first page whenever it changes.
const NOT_ALLOWED = 4403;
const button = document.getElementById("live");
const status = document.getElementById("live-status");
const table = document.getElementById("records");
let socket, retry;

function say(text) {
  status.textContent = text;
  status.hidden = !text;
}

// Rows that stay are left in place, so that focus and selected text survive.
function show(html) {
  const page = document.createElement("tbody");
  page.innerHTML = html;
  const wanted = new Set([...page.rows].map((row) => row.id));
  [...table.rows].filter((row) => !wanted.has(row.id)).forEach((row) => row.remove());
  [...page.rows].forEach((row, index) => {
    if (table.rows[index]?.id === row.id) return;
    row.classList.add("arrived");
    table.insertBefore(row, table.rows[index] ?? null);
  });
  continueAfter(table.rows[table.rows.length - 1].dataset.id);
}

function continueAfter(id) {
  const older = document.querySelector("a[rel=next]");
  if (!older || !id) return;
  const url = new URL(older.href);
  url.searchParams.set("before", id);
  older.href = url;
}

function follow() {
  button.ariaPressed = "true";
  socket = new WebSocket(new URL(button.dataset.socket, location.href.replace(/^http/, "ws")));
  socket.onopen = () => say("Following live: new records appear at the top.");
  socket.onmessage = ({ data }) => show(data);
  socket.onclose = ({ code }) => {
    if (code === NOT_ALLOWED) return stop("Stopped: you are logged out, or no longer an auditor.");
    say("Not connected, so this list may be out of date. Trying again…");
    retry = setTimeout(follow, 3000);
  };
}

function stop(reason) {
  button.ariaPressed = "false";
  clearTimeout(retry);
  socket.onclose = null;
  socket.close();
  say(reason);
}

button?.addEventListener("click", () => (button.ariaPressed === "true" ? stop("") : follow()));

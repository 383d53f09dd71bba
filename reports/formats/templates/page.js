// The address, the keyboard and scrolling. The address holds all state:
// #q=…&state=…&evidence=…&cell=…&case=…

const FILTERS = ["q", "state", "evidence"];
const DOUBLE_CLICK_MS = 600;
const frame = table.parentElement;
const address = () => new URLSearchParams(location.hash.slice(1));

function go(changes, method, state = history.state) {
  const next = address();
  for (const [name, value] of Object.entries(changes)) value ? next.set(name, value) : next.delete(name);
  history[method](state, "", `#${next}`.replaceAll("%2F", "/"));
  render();
}

let filtered = null;

function render() {
  const now = address();
  for (const name of FILTERS) form.elements[name].value = now.get(name) ?? "";
  const values = FILTERS.map((name) => form.elements[name].value);
  if (filtered !== (filtered = values.join("\n"))) {
    filter(...values);
    makeTabStop([...cells.values()].find((cell) => visible(cell) && !cell.matches(".dim")));
    measure();
  }
  const key = now.get("cell");
  const isAbsent = Boolean(key) && !cells.has(key);
  Object.assign(byId("absent"), { hidden: !isAbsent, textContent: isAbsent ? `This report has no cell ${key}.` : "" });
  show(isAbsent ? null : key, now.get("case"));
}

// A link from elsewhere is about the table, which the findings above it may push out of view.
function followAddress() {
  const before = filtered;
  render();
  const isFiltered = FILTERS.some((name) => address().has(name));
  if ((isFiltered && filtered !== before) || !byId("absent").hidden) byId("support").scrollIntoView();
}

// The header. CSS keeps it in view, unless the table scrolls sideways in its frame.

function measure() {
  root.classList.toggle("fits", table.offsetWidth <= frame.offsetWidth);
  pinHeader();
}

function pinHeader() {
  const { top, height } = table.getBoundingClientRect();
  const shift = Math.max(0, Math.min(-top, height - table.tHead.offsetHeight));
  table.tHead.style.setProperty("--shift", `${root.classList.contains("fits") ? 0 : shift}px`);
}

// Scroll a cell clear of the header, the first column and the edges.
function reveal(cell) {
  const box = cell.parentElement.getBoundingClientRect();
  const left = cell.closest("tr").cells[0].getBoundingClientRect().right;
  const distance = (start, end, low, high) => Math.min(start - low, Math.max(0, end - high));
  frame.scrollLeft += distance(box.left, box.right, left, frame.getBoundingClientRect().right);
  scrollBy(0, distance(box.top, box.bottom, table.tHead.offsetHeight, root.clientHeight));
  pinHeader();
}

// The keyboard: the table is one tab stop, and arrows move within it.

let tabStop = null;

function makeTabStop(cell) {
  if (tabStop) tabStop.tabIndex = -1;
  tabStop = cell;
  if (cell) cell.tabIndex = 0;
}

function focusCell(cell) {
  cell.focus({ preventScroll: true });
  reveal(cell);
}

table.addEventListener("focusin", ({ target }) => {
  makeTabStop(target);
  if (target.matches(":focus-visible")) reveal(target);
});
table.addEventListener("keydown", (event) => {
  const step = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] }[event.key];
  const from = event.target.closest("td");
  if (!step || !from || event.altKey || event.metaKey) return;
  event.preventDefault();
  let [row, column] = [rows.indexOf(from.parentElement), from.cellIndex];
  for (let place; (place = rows[(row += step[0])]?.cells[(column += step[1])]); ) {
    const cell = place.querySelector("a");
    if (cell && visible(cell)) return focusCell(cell);
  }
});
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || drawer.open || event.target.matches("input")) return;
  event.preventDefault();
  form.elements.q.focus();
});

// Opening and closing a cell

let opened = null;
let opener = null;
let openedAt = 0;
let pressedBackdrop = false;

async function show(key, wanted) {
  const shown = key && `${key}\n${wanted}`;
  if (shown === opened) return;
  opened = shown;
  if (!key) return drawer.close();
  const details = await detailsOf(key);
  if (shown !== opened) return;
  drawer.replaceChildren(cellView(cells.get(key), details, wanted));
  opener ??= cells.get(key);
  if (!drawer.open) drawer.showModal();
  drawer.querySelector("header button").focus();
  drawer.scrollTop = 0;
  drawer.querySelector(".wanted > :is(.case, .name)")?.scrollIntoView({ block: "nearest" });
}

drawer.addEventListener("close", () => {
  if (drawer.open) return; // another cell has opened since
  if (opener && visible(opener)) table.contains(opener) ? focusCell(opener) : opener.focus();
  opener = null;
  if (!opened) return; // the address has already moved on
  opened = null;
  // Undo the steps that opened it, so that Back leaves the page rather than reopening the cell.
  if (history.state?.steps) history.go(-history.state.steps);
  else go({ cell: null, case: null }, "replaceState");
});
drawer.addEventListener("pointerdown", ({ target }) => (pressedBackdrop = target === drawer));
document.addEventListener("click", (event) => {
  // The second click of a double click lands on the panel that the first has opened.
  if (event.detail > 1 && event.timeStamp - openedAt < DOUBLE_CLICK_MS) {
    event.preventDefault();
    return event.stopPropagation();
  }
  // A drag that only ends on the backdrop is selecting text.
  if (event.target === drawer && pressedBackdrop) return drawer.close();
  const link = event.target.closest('a[href^="#cell="]');
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  const wanted = new URLSearchParams(link.hash.slice(1));
  const place = { cell: wanted.get("cell"), case: wanted.get("case") };
  // `steps` counts the way back to the table. There is none if the page began with a cell open.
  const steps = opened ? history.state?.steps : 0;
  if (!opened) opener = link;
  openedAt = event.timeStamp;
  go(place, "pushState", steps === undefined ? null : { steps: steps + 1 });
}, { capture: true });

// The theme

function remembered(theme) {
  try {
    if (theme) localStorage.setItem("gfxmatrix-theme", theme);
    return localStorage.getItem("gfxmatrix-theme");
  } catch {
    return theme; // a browser may deny a page its storage
  }
}

byId("theme").addEventListener("click", () => {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.dataset.theme = remembered((root.dataset.theme ?? system) === "dark" ? "light" : "dark");
});

// Start

function age(time) {
  const hours = (Date.now() - new Date(time)) / 36e5;
  if (hours < -1) return time.slice(0, 10);
  if (hours < 1) return "<1 h";
  return hours < 48 ? `${Math.round(hours)} h` : `${Math.round(hours / 24)} d`;
}

root.classList.add("scripted");
if (remembered()) root.dataset.theme = remembered();
for (const cell of cells.values()) cell.tabIndex = -1;
for (const time of table.querySelectorAll("time")) {
  Object.assign(time, { textContent: age(time.dateTime), title: `Tested ${time.dateTime}` });
}
form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("input", ({ target }) => go({ [target.name]: target.value }, "replaceState"));
byId("skip").addEventListener("click", (event) => {
  event.preventDefault(); // the address holds the filters
  tabStop?.focus({ preventScroll: true });
  byId("support").scrollIntoView();
});
addEventListener("hashchange", followAddress);
addEventListener("resize", measure);
addEventListener("scroll", pinHeader, { passive: true });
followAddress();

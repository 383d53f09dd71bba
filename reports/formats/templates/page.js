"use strict";
// The address holds all state: #q=…&state=…&evidence=…&cell=…
// Text from records reaches the page only as text nodes.

const root = document.documentElement;
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const [form, table, drawer] = ["filters", "table", "drawer"].map(byId);
const heads = [...byId("targets").querySelectorAll("th")];
const rows = [...table.querySelectorAll("tr[data-words]")];
const cells = new Map([...table.querySelectorAll("a.cell")].map((a) => [a.dataset.cell, a]));
const FILTERS = ["q", "state", "evidence"];
const CASES_AT_ONCE = 100;

function make(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.flat().filter(Boolean));
  return node;
}
const quiet = (text) => make("span", { className: "quiet" }, text);
const day = (time) => new Date(time).toISOString().slice(0, 10);
const cased = (n) => `${n.toLocaleString("en")} case${n === 1 ? "" : "s"}`;

function age(time) {
  const hours = (Date.now() - new Date(time)) / 36e5;
  if (hours < -1) return day(time);
  if (hours < 1) return "<1 h";
  return hours < 48 ? `${Math.round(hours)} h` : `${Math.round(hours / 24)} d`;
}

// The address

const address = () => new URLSearchParams(location.hash.slice(1));

function go(changes, method = "pushState") {
  const next = address();
  for (const [name, value] of Object.entries(changes)) value ? next.set(name, value) : next.delete(name);
  history[method](null, "", `#${next}`.replaceAll("%2F", "/"));
  render();
}

function render() {
  const now = address();
  for (const name of FILTERS) form.elements[name].value = now.get(name) ?? "";
  filter(...FILTERS.map((name) => form.elements[name].value));
  show(now.get("cell"));
}

// Filters

let filtered = null;

// Words that name columns choose among columns, and words that name rows among rows.
// "rocblas bf16" must both hold of a row; "mi300x mi355x" are alternatives.
function filter(query, ...classes) {
  if (filtered === (filtered = [query, ...classes].join("\n"))) return;
  const tokens = (node) => node.dataset.words.toLowerCase().split(/[\s()]+/);
  const known = new Set([...heads, ...rows].flatMap(tokens));
  const has = (node, word) => tokens(node).some((one) => (known.has(word) ? one === word : one.includes(word)));
  const words = query.toLowerCase().split(/[\s,]+/).filter(Boolean);
  const forRows = words.filter((word) => rows.some((row) => has(row, word)));
  const chosenRows = best(rows, forRows, has);
  const chosenHeads = best(heads, words.filter((word) => !forRows.includes(word)), has);

  const wanted = (cell) => cell && classes.every((name) => !name || cell.classList.contains(name));
  const at = (row, index) => row.cells[index + 1].firstElementChild;
  const narrowed = words.length || classes.some(Boolean);
  heads.forEach((head, index) => {
    head.hidden = narrowed && !(chosenHeads.has(head) && [...chosenRows].some((row) => wanted(at(row, index))));
  });
  let matches = 0;
  for (const row of rows) {
    let found = 0;
    heads.forEach((head, index) => {
      const cell = at(row, index);
      row.cells[index + 1].hidden = head.hidden;
      cell?.classList.toggle("dim", !wanted(cell));
      if (!head.hidden && chosenRows.has(row) && wanted(cell)) found++;
    });
    row.hidden = !found;
    matches += found;
  }
  for (const body of table.tBodies) body.hidden = !body.querySelector("tr[data-words]:not([hidden])");
  for (const family of byId("families").querySelectorAll("th")) {
    const span = heads.filter((head) => !head.hidden && head.dataset.family === family.textContent).length;
    Object.assign(family, { hidden: !span, colSpan: span || 1 });
  }
  byId("shown").value = narrowed ? `${matches} of ${cells.size} cells` : "";
  makeTabStop([...cells.values()].find(visible));
  measure();
}

// The nodes that match the most words.
function best(nodes, words, has) {
  const scores = nodes.map((node) => words.filter((word) => has(node, word)).length);
  const most = Math.max(words.length ? 1 : 0, ...scores);
  return new Set(nodes.filter((_, index) => scores[index] === most));
}

function measure() {
  root.classList.toggle("fits", table.offsetWidth <= table.parentElement.offsetWidth);
}

// The keyboard: the table is one tab stop, and arrows move within it.

let tabStop = null;
const visible = (cell) => !cell.closest("[hidden]");

function makeTabStop(cell) {
  if (tabStop) tabStop.tabIndex = -1;
  tabStop = cell;
  if (cell) cell.tabIndex = 0;
}

table.addEventListener("keydown", (event) => {
  const step = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] }[event.key];
  const from = event.target.closest("td");
  if (!step || !from || event.altKey || event.metaKey) return;
  event.preventDefault();
  let [row, column] = [rows.indexOf(from.parentElement), from.cellIndex];
  for (let place; (place = rows[(row += step[0])]?.cells[(column += step[1])]); ) {
    const cell = place.querySelector("a");
    if (cell && visible(cell)) return makeTabStop(cell), cell.focus();
  }
});

// An opened cell

let opened = null;

async function show(key) {
  if (!cells.has(key)) key = null;
  if (key === opened) return;
  opened = key;
  if (!key) return drawer.close();
  const bytes = Uint8Array.from(atob(data.cells[key]), (character) => character.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  const details = await new Response(stream).json();
  if (key !== opened) return;
  drawer.replaceChildren(cellView(cells.get(key), details));
  if (!drawer.open) drawer.showModal();
}

function cellView(cell, details) {
  const head = heads[cell.parentElement.cellIndex - 1];
  const classOf = (table) => Object.keys(table).find((name) => cell.classList.contains(name));
  const [state, evidence] = [classOf(data.symbols), classOf(data.evidence)];
  return make("div", {},
    make("header", {},
      make("div", {},
        make("h2", { id: "drawer-title" }, `${details.title} on ${head.querySelector("b").textContent}`),
        quiet([head.title, head.lastElementChild.textContent, details.versions].filter(Boolean).join(" · "))),
      make("button", { type: "button", onclick: () => drawer.close() }, "Close")),
    make("div", { className: `status ${state}` },
      make("p", {}, make("b", {}, cell.querySelector("b").textContent), details.note && ` ${details.note}`),
      evidence && make("p", {}, quiet(`Evidence: ${evidence} (${data.evidence[evidence]})`))),
    details.history.length > 1 && historyView(details),
    details.groups.map((group, index) => groupView(group, index === 0)));
}

function historyView({ history, broke }) {
  const nights = history.map((state, index) =>
    make("i", { className: state ?? "gap", title: `${day(data.nights[index])}: ${state ?? "no answer"}` }));
  return make("div", {},
    make("div", { className: "strip" }, nights),
    make("p", {}, quiet(`${history.length} runs since ${day(data.nights[0])}`)),
    broke && make("p", { className: "broke" },
      make("strong", {}, `First broke on ${day(data.runs[broke.run])}. `),
      broke.changes ? `Changed then: ${broke.changes}` : "No version changed then."));
}

function groupView(group, open) {
  const all = [...group.cases, ...group.more];
  const role = group.role === "support" ? "" : `, ${group.role}: no part of support`;
  const view = make("details", { className: "group", open },
    make("summary", {},
      make("strong", {}, group.title), quiet(` ${cased(all.length)}${role}`),
      group.unexpected && make("span", { className: "flag" }, "unexpected")),
    group.expectation && make("p", {}, group.expectation, " ",
      group.link && make("a", { href: group.link, rel: "noreferrer" }, group.link)));
  let listed = 0;
  const more = make("button", { type: "button", onclick: list });
  function list() {
    const next = all.slice(listed, listed + CASES_AT_ONCE);
    view.append(...next.map((one, index) => caseView(one, listed + index === 0)), more);
    listed += next.length;
    Object.assign(more, { hidden: listed === all.length, textContent: `${all.length - listed} more` });
  }
  list();
  return view;
}

function caseView(one, open) {
  if (typeof one === "string") return make("p", { className: "name" }, one);
  const how = [one.evidence !== "none" && one.evidence, one.flaky && "flaky",
    one.cached && "cached", day(data.runs[one.run])];
  return make("details", { className: "case", open },
    make("summary", {}, one.name, quiet(` · ${how.filter(Boolean).join(" · ")}`)),
    make("div", {},
      one.message && make("p", {}, one.message),
      one.bar && barView(...one.bar),
      one.native && make("pre", {}, one.native),
      [one.reproduce, one.bench].filter(Boolean).map(commandView),
      make("dl", { className: "facts" },
        one.facts.flatMap(([name, text]) => [make("dt", {}, name), make("dd", {}, text)]))));
}

function barView(resource, required, limit) {
  const part = (amount) => make("i", { style: `width:${(100 * amount) / Math.max(required, limit)}%` });
  const figures = `${required.toLocaleString("en")} required, limit ${limit.toLocaleString("en")}`;
  return make("div", {},
    make("div", { className: "bar" }, part(Math.min(required, limit)), required > limit && part(required - limit)),
    quiet(`${resource ?? "resource"}: ${figures} (${Math.round((100 * required) / limit)}%)`));
}

function commandView(command) {
  const text = make("pre", {}, command);
  async function copy({ target }) {
    getSelection().selectAllChildren(text);
    try {
      await navigator.clipboard.writeText(command);
      target.textContent = "Copied";
    } catch {
      target.textContent = "Selected"; // browsers keep the clipboard from pages served over plain HTTP
    }
  }
  return make("div", { className: "command" }, text, make("button", { type: "button", onclick: copy }, "Copy"));
}

// Wiring

root.classList.add("scripted");
for (const cell of cells.values()) cell.tabIndex = -1;
for (const time of table.querySelectorAll("time")) {
  Object.assign(time, { textContent: age(time.dateTime), title: `Tested ${time.dateTime}` });
}
form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("input", ({ target }) => go({ [target.name]: target.value }, "replaceState"));
document.addEventListener("click", (event) => {
  const link = event.target.closest('a[href^="#cell="]');
  if (event.target === drawer) drawer.close(); // the backdrop
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  go({ cell: new URLSearchParams(link.hash.slice(1)).get("cell") });
});
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || drawer.open || event.target.matches("input")) return;
  event.preventDefault();
  form.elements.q.focus();
});
drawer.addEventListener("close", () => opened && !drawer.open && go({ cell: null }));
byId("theme").addEventListener("click", () => {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.dataset.theme = (root.dataset.theme ?? system) === "dark" ? "light" : "dark";
});
addEventListener("hashchange", render);
addEventListener("resize", measure);
render();

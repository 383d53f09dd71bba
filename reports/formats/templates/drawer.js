// The panel that an opened cell shows.

const CASES_AT_ONCE = 100;
const COPIED_FOR_MS = 2000;
const cased = (n) => `${n.toLocaleString("en")} case${n === 1 ? "" : "s"}`;
const nameOf = (one) => (typeof one === "string" ? one : one.name);

async function detailsOf(key) {
  const bytes = Uint8Array.from(atob(data.cells[key]), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
}

// `wanted` is the name of the case to open. Without it, the most urgent case opens.
function cellView(cell, details, wanted) {
  const head = heads[cell.parentElement.cellIndex - 1];
  const holds = (group) => [...group.cases, ...group.more].some((one) => nameOf(one) === wanted);
  const first = details.groups.find(holds) ?? details.groups[0];
  const meaning = data.evidence[details.evidence];
  return make("div", {},
    make("header", {},
      make("h2", { id: "drawer-title" }, `${details.title} on ${head.dataset.target}`),
      make("button", { type: "button", onclick: () => drawer.close() }, "Close")),
    quiet([head.dataset.products, head.lastElementChild.textContent, details.versions].filter(Boolean).join(" · ")),
    make("div", { className: `status ${details.status}` },
      make("p", {}, make("b", {}, data.statuses[details.status]), details.note && `: ${details.note}`),
      meaning && make("p", {}, quiet(`Evidence: ${details.evidence} (${meaning}). ${details.checked}`))),
    wanted && !holds(first) && make("p", { className: "warning" }, `This cell has no case ${wanted}.`),
    details.instead.length > 0 && insteadView(details.instead),
    details.history.length > 1 && historyView(details.history),
    details.breaks.map(([heading, text]) => make("p", { className: "broke" }, make("strong", {}, heading), ` ${text}`)),
    details.groups.map((group) => groupView(group, group === first, wanted)));
}

function insteadView(alternatives) {
  // A case can try another library for itself, which then has no cell.
  const link = ([words, key]) => (cells.has(key) ? make("a", { href: `#${new URLSearchParams({ cell: key })}` }, words) : words);
  return make("p", { className: "instead" },
    make("strong", {}, "Works on this GPU instead: "),
    alternatives.flatMap((one, index) => [index > 0 && "; ", link(one)]));
}

function historyView(history) {
  const spells = [];
  history.forEach((status, index) => {
    if (spells.length && spells.at(-1).status === status) spells.at(-1).last = data.nights[index];
    else spells.push({ status, first: data.nights[index], last: data.nights[index] });
  });
  const dates = ({ first, last }) => (first === last ? first : `${first} to ${last}`);
  return make("details", { className: "history", open: spells.length <= 5 },
    make("summary", {}, quiet(`${history.length} nights since ${data.nights[0]}`),
      make("span", { className: "strip" }, history.map((status) => make("i", { className: status ?? "gap" })))),
    make("dl", { className: "facts" }, spells.reverse().flatMap((spell) =>
      [make("dt", {}, dates(spell)), make("dd", {}, data.statuses[spell.status] ?? "not asked")])));
}

function groupView(group, open, wanted) {
  const all = [...group.cases, ...group.more];
  const index = all.findIndex((one) => nameOf(one) === wanted);
  if (index > 0) all.unshift(...all.splice(index, 1));
  const view = make("details", { className: index < 0 ? "group" : "group wanted", open },
    make("summary", {},
      make("strong", {}, group.title), quiet(` ${cased(all.length)}${group.aside && `, ${group.aside}`}`),
      group.flag && make("span", { className: "flag" }, group.flag)),
    group.expectation && make("p", {}, group.expectation, " ",
      group.link && make("a", { href: group.link, rel: "noreferrer" }, group.link)));
  let listed = 0;
  const more = make("button", { type: "button", onclick: list });
  function list() {
    const next = all.slice(listed, listed + CASES_AT_ONCE);
    view.append(...next.map((one, place) => caseView(one, listed + place === 0)), more);
    listed += next.length;
    Object.assign(more, { hidden: listed === all.length, textContent: `${all.length - listed} more` });
  }
  list();
  return view;
}

function caseView(one, open) {
  if (typeof one === "string") return make("p", { className: "name" }, one);
  const how = [one.evidence !== "none" && one.evidence, one.flaky && "flaky", one.cached && "cached", one.day];
  return make("details", { className: "case", open },
    make("summary", {}, one.name, quiet(how.filter(Boolean).map((text) => ` · ${text}`).join(""))),
    make("div", {},
      one.message && make("p", {}, one.message),
      one.flaky && make("p", {}, `Flaky: ${one.flaky}.`),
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
    setTimeout(() => (target.textContent = "Copy"), COPIED_FOR_MS);
  }
  return make("div", { className: "command" }, text, make("button", { type: "button", onclick: copy }, "Copy"));
}

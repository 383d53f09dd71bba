"use strict";
// The page's scripts are joined into one, starting with this.
// Text from records reaches the page only as text nodes.

const root = document.documentElement;
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const [form, table, drawer] = ["filters", "table", "drawer"].map(byId);
const heads = [...byId("targets").querySelectorAll("th")];
const rows = [...table.querySelectorAll("tr[data-library]")];
const cells = new Map([...table.querySelectorAll("a.cell")].map((a) => [a.dataset.cell, a]));
const visible = (cell) => !cell.closest("[hidden]");
const quiet = (text) => make("span", { className: "quiet" }, text);

function make(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.flat().filter(Boolean));
  return node;
}

// The filter. Names of one kind are alternatives, and different kinds must all hold:
// "mi300x mi355x rocblas bf16" is one row of two columns.

const { names } = data;
const [SEPARATORS, BRANDS] = [new RegExp(names.separators, "g"), new RegExp(names.brands)];
const plainKey = (name) => name.toLowerCase().replace(SEPARATORS, "");
// A bare brand keeps its name, since a stack may be called "amd".
const nameKey = (name) => plainKey(name).replace(BRANDS, "") || plainKey(name);
const inRows = (kind) => new Set(rows.map((row) => row.dataset[kind]).filter(Boolean));
const PRESENT = {
  library: inRows("library"),
  stack: inRows("stack"),
  dtype: inRows("dtype"),
  target: new Set(heads.map((head) => head.dataset.processor)),
};

// Every name that can be typed, as [key, kind, values]. Where two share a key, the first wins.
const VOCABULARY = [
  ...["library", "stack", "dtype"].flatMap((kind) => [...PRESENT[kind]].map((name) => [nameKey(name), kind, [name]])),
  ...Object.entries(names.dtypes).map(([key, name]) => [key, "dtype", [name]]),
  ["fp8", "dtype", [...new Set(Object.values(names.dtypes))].filter((name) => name.startsWith("fp8"))],
  ...Object.entries(names.targets).map(([key, targets]) => [key, "target", targets]),
  ...[...PRESENT.target].map((name) => [nameKey(name), "target", [name]]),
];
const exactly = (key) => VOCABULARY.filter(([one]) => one === key).slice(0, 1);

// The names that fit a wildcard, such as gfx11* or gfx120x, or that begin with what was typed.
function loosely(key) {
  const pattern = key
    .replace(/[^\w*?]/g, "\\$&")
    .replace(/^gfx.*/, (target) => target.slice(0, 3) + target.slice(3).replaceAll("x", "?"))
    .replaceAll("?", ".")
    .replace(/\*+/g, ".*");
  const wildcard = new RegExp(`^${pattern}${key.includes("*") ? "$" : ""}`);
  const found = VOCABULARY.filter(([one]) => wildcard.test(one));
  return found.filter(([, kind]) => kind === found[0][1]);
}

// Split a query into terms, taking the longest run of words that is a name.
function terms(query) {
  const found = [];
  for (const part of query.split(/[,;]/)) {
    const words = part.split(/\s+/).filter(Boolean);
    while (words.length) {
      const text = (size) => words.slice(0, size).join(" ");
      const key = (size) => nameKey(text(size).replace(/^!/, "").split(":")[0]);
      let size = Math.min(words.length, names.mostWords);
      // Only GPUs have names of several words. The last may be half typed, as in "rx 79".
      const isGpu = () => (size === words.length ? loosely : exactly)(key(size))[0]?.[1] === "target";
      const standsAlone = ["library", "stack"].includes(exactly(key(1))[0]?.[1]);
      while (size > 1 && (standsAlone || text(size - 1).includes(":") || !isGpu())) size--;
      const one = term(text(size), key(size));
      // A bare brand is the start of a name, and narrows nothing yet.
      if (one.key.replace(BRANDS, "") || standsAlone) found.push(one);
      words.splice(0, size);
    }
  }
  return found;
}

function term(said, key) {
  const matches = exactly(key).length ? exactly(key) : loosely(key);
  return {
    said: said.replace(/^!/, ""),
    key,
    negated: said.startsWith("!"),
    features: said.toLowerCase().split(":").slice(1),
    kind: matches[0]?.[1],
    values: [...new Set(matches.flatMap(([, , values]) => values))],
    // The products that a half-typed name was taken for: "RX 570" is also the start of "RX 5700".
    guesses: exactly(key).length ? [] : [...new Set(matches.map(([one]) => names.products[one]).filter(Boolean))],
  };
}

// What the reader should know about a term: that it is unknown, absent, or another name.
function remark(term) {
  const { said, kind, values, negated, guesses } = term;
  if (!kind) return `Nothing in this report is called “${said}”.`;
  const present = values.filter((value) => kind === "target"
    ? heads.some((head) => head.dataset.processor === value && fits(term, value, featuresOf(head)))
    : PRESENT[kind].has(value));
  const few = (list) => list.slice(0, 6).join(", ") + (list.length > 6 ? "…" : "");
  const isItself = (list) => list.length === 1 && list[0].toLowerCase() === said.toLowerCase().split(":")[0];
  const name = guesses.length ? `${said}, taken for ${few(guesses)}` : said;
  if (!present.length && !negated) return `This report has no ${name}${isItself(values) ? "" : ` (${few(values)})`}.`;
  const lacking = guesses.length && present.length < values.length ? `, and not ${few(values.filter((one) => !present.includes(one)))}` : "";
  return !present.length || isItself(present) ? "" : `${name}: ${few(present)}${lacking}.`;
}

const featuresOf = (head) => head.dataset.target.split(":").slice(1);

function fits(term, value, features) {
  const opposite = (feature) => feature.slice(0, -1) + (feature.endsWith("+") ? "-" : "+");
  return term.values.includes(value) && !term.features.some((feature) => features.includes(opposite(feature)));
}

function allows(chosen, kind, value, features = []) {
  const isNamed = (one) => fits(one, value, features);
  const own = chosen.filter((one) => one.kind === kind);
  const wanted = own.filter((one) => !one.negated);
  return (!wanted.length || wanted.some(isNamed)) && !own.some((one) => one.negated && isNamed(one));
}

function filter(query, ...classes) {
  const chosen = terms(query);
  const understood = chosen.every((one) => one.kind);
  const chosenRows = rows.filter((row) =>
    understood && ["library", "stack", "dtype"].every((kind) => allows(chosen, kind, row.dataset[kind])));
  const wanted = (cell) => cell && classes.every((name) => !name || cell.classList.contains(name));
  const at = (row, index) => row.cells[index + 1].firstElementChild;
  const narrowed = chosen.length > 0 || classes.some(Boolean);
  heads.forEach((head, index) => {
    const { processor } = head.dataset;
    const isChosen = allows(chosen, "target", processor, featuresOf(head));
    head.hidden = narrowed && !(isChosen && chosenRows.some((row) => wanted(at(row, index))));
    const typed = chosen.filter((one) => !one.negated && one.values.includes(processor) && names.products[one.key]);
    const caption = head.querySelector(".product");
    caption.textContent = typed.map((one) => names.products[one.key]).join(", ") || caption.dataset.usual;
  });
  let matches = 0;
  for (const row of rows) {
    let found = 0;
    heads.forEach((head, index) => {
      const cell = at(row, index);
      row.cells[index + 1].hidden = head.hidden;
      cell?.classList.toggle("dim", !wanted(cell));
      if (!head.hidden && wanted(cell)) found++;
    });
    row.hidden = !found || !chosenRows.includes(row);
    if (!row.hidden) matches += found;
  }
  for (const body of table.tBodies) body.hidden = !body.querySelector("tr[data-library]:not([hidden])");
  for (const family of byId("families").querySelectorAll("th")) {
    const span = heads.filter((head) => !head.hidden && head.dataset.family === family.textContent).length;
    Object.assign(family, { hidden: !span, colSpan: span || 1 });
  }
  const said = [`${matches} of ${cells.size} cells.`, ...chosen.map(remark)];
  byId("shown").value = narrowed ? said.filter(Boolean).join(" ") : "";
}

"use strict";
// The table of results. A cell is its text, or [text, number]. Text only ever goes in as text.
const { columns, numbers, filters, first, definitions, names, rows } = JSON.parse(
  document.getElementById("rows").textContent,
);
const table = document.getElementById("summary");
const more = document.getElementById("more");
const nameOfLabel = new Map(names);
const controls = {};

// All that decides which rows are shown. It is kept in the history, so that Back restores it.
const state = history.state ?? { chosen: { measure: first }, search: "", column: -1, sign: 1, all: false };
const SHOWN_AT_FIRST = 100;

const text = (cell) => (Array.isArray(cell) ? cell[0] : cell);
const kind = (name) => (numbers.includes(name) ? "number" : name === "note" ? "long" : "");
const cellOf = (row, name) => text(row[columns.indexOf(name)]);

function add(parent, tag, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

function control(name, tag, properties) {
  const label = add(document.getElementById("filters"), "label", { textContent: name });
  return (controls[name] = add(label, tag, { name, autocomplete: "off", ...properties }));
}

// Text as people type it: any case, a hyphen for a minus, "n = 5" as "n=5", and 1,000 as 1000.
function typed(words) {
  return words.toLowerCase().replaceAll("−", "-").replace(/\s*=\s*/g, "=").replace(/(?<=\d),(?=\d{3})/g, "");
}

// A word such as "n=5" must match a column or a param whole. Any other may be part of any cell.
function matches(row, words) {
  const cells = row.map(text);
  const line = typed([...cells, ...cells.map((cell) => nameOfLabel.get(cell) ?? "")].join(" "));
  return words.every((word) => {
    if (!/^[^=]+=./.test(word)) return line.includes(word.replace(/=$/, ""));
    const pairs = columns.flatMap((name, at) => [cells[at], nameOfLabel.get(cells[at])].map((each) => typed(`${name}=${each}`)));
    return pairs.includes(word) || line.split(/,?\s+/).includes(word);
  });
}

function found(chosen) {
  const words = typed(state.search).split(/,?\s+/).filter(Boolean);
  const wanted = Object.entries(chosen);
  return rows.filter(
    (row) => wanted.every(([name, value]) => cellOf(row, name) === value) && (!words.length || matches(row, words)),
  );
}

// A search that the filters would leave empty releases one of them, or all.
function search() {
  state.search = controls.search.value;
  const without = (name) => Object.fromEntries(Object.entries(state.chosen).filter(([each]) => each !== name));
  const tries = [state.chosen, ...Object.keys(state.chosen).map(without), {}];
  state.chosen = tries.find((chosen) => found(chosen).length) ?? state.chosen;
  draw();
}

function compare(a, b) {
  const [x, y] = [a[state.column], b[state.column]];
  if (!Array.isArray(x)) return state.sign * x.localeCompare(y, "en", { numeric: true });
  if (x[1] === null || y[1] === null) return (x[1] === null) - (y[1] === null);
  return state.sign * (x[1] - y[1]);
}

function draw() {
  history.replaceState(state, "");
  for (const name of filters) controls[name].value = state.chosen[name] ?? "";
  if (controls.search.value !== state.search) controls.search.value = state.search;
  [...table.tHead.rows[0].cells].forEach((cell, at) => {
    cell.ariaSort = at !== state.column ? null : state.sign > 0 ? "ascending" : "descending";
  });
  document.getElementById("definition").textContent = definitions[state.chosen.measure] ?? "";

  const matching = found(state.chosen);
  if (state.column >= 0) matching.sort(compare);
  const shown = state.all ? matching : matching.slice(0, SHOWN_AT_FIRST);
  table.tBodies[0].replaceChildren();
  for (const row of shown) {
    const line = add(table.tBodies[0], "tr");
    row.forEach((cell, at) => {
      add(line, "td", { textContent: text(cell), className: kind(columns[at]) }).dataset.label = columns[at];
    });
  }
  // A column that a filter has fixed says nothing, and a narrow screen needs the room.
  for (const row of table.rows) {
    for (const name of filters) row.cells[columns.indexOf(name)].classList.toggle("fixed", name in state.chosen);
  }
  more.hidden = shown.length === matching.length;
  const count = (list) => list.length.toLocaleString("en");
  document.getElementById("count").textContent =
    `${count(matching)} of ${count(rows)} rows match` + (more.hidden ? "." : `; the first ${count(shown)} are shown.`);
  stackWideTables();
}

// A table that is too wide is first set more tightly, and then has its rows wrapped.
function stackWideTables() {
  for (const frame of document.querySelectorAll(".scroll")) {
    frame.classList.remove("compact", "stacked");
    for (const step of ["compact", "stacked"]) frame.classList.toggle(step, frame.scrollWidth > frame.clientWidth);
  }
}

for (const name of filters) {
  const select = control(name, "select");
  add(select, "option", { textContent: "all", value: "" });
  for (const value of new Set(rows.map((row) => cellOf(row, name)))) {
    if (value) add(select, "option", { textContent: value, value });
  }
  select.oninput = () => {
    if (select.value) state.chosen[name] = select.value;
    else delete state.chosen[name];
    draw();
  };
}
control("search", "input", { type: "search", placeholder: "n=5 coverage", oninput: search });

const head = add(table.tHead, "tr");
columns.forEach((name, at) => {
  const cell = add(head, "th", { className: kind(name) === "number" ? "number" : "", scope: "col" });
  add(cell, "button", { textContent: name }).onclick = () => {
    state.sign = state.column === at ? -state.sign : 1;
    state.column = at;
    draw();
  };
});
more.onclick = () => {
  state.all = true;
  draw();
};
draw();
// A browser may restore the controls' old values after this script has run.
addEventListener("pageshow", () => setTimeout(draw));
addEventListener("hashchange", () => setTimeout(draw));
addEventListener("resize", stackWideTables);

// A figure opens at a size at which its text can be read.
const enlarged = document.getElementById("enlarged");
enlarged.onclick = () => enlarged.close();
for (const image of document.querySelectorAll("figure img")) {
  const open = () => {
    const copy = Object.assign(new Image(), { src: image.src, alt: image.alt });
    copy.width = Math.max(image.getAttribute("width"), Math.min(1.4 * image.width, innerWidth));
    enlarged.lastElementChild.replaceChildren(copy);
    enlarged.showModal();
  };
  Object.assign(image, { tabIndex: 0, title: "Enlarge", onclick: open });
  image.onkeydown = (event) => {
    if (event.key !== "Enter") return;
    event.preventDefault(); // or the key would also press Close
    open();
  };
}

"use strict";
// The table of results. A cell is its text, or [text, number]. Text only ever goes in as text.
const { columns, numbers, filters, first, rows } = JSON.parse(document.getElementById("rows").textContent);
const table = document.getElementById("summary");
const more = document.getElementById("more");
const controls = {};
const order = { column: -1, sign: 1 };
let most = 100;

const text = (cell) => (Array.isArray(cell) ? cell[0] : cell);
const kind = (name) => (numbers.includes(name) ? "number" : name === "note" ? "long" : "");

function add(parent, tag, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

function control(name, tag, properties) {
  const label = add(document.getElementById("filters"), "label", { textContent: name });
  return (controls[name] = add(label, tag, { name, oninput: draw, ...properties }));
}

function compare(a, b) {
  const [x, y] = [a[order.column], b[order.column]];
  if (!Array.isArray(x)) return order.sign * x.localeCompare(y, "en", { numeric: true });
  if (x[1] === null || y[1] === null) return (x[1] === null) - (y[1] === null);
  return order.sign * (x[1] - y[1]);
}

function draw() {
  const chosen = filters.filter((name) => controls[name].selectedIndex > 0);
  const words = controls.search.value.toLowerCase().split(/\s+/);
  const found = rows.filter((row) => {
    if (chosen.some((name) => text(row[columns.indexOf(name)]) !== controls[name].value)) return false;
    const line = row.map(text).join(" ").toLowerCase();
    return words.every((word) => line.includes(word));
  });
  if (order.column >= 0) found.sort(compare);
  table.tBodies[0].replaceChildren();
  for (const row of found.slice(0, most)) {
    const line = add(table.tBodies[0], "tr");
    row.forEach((cell, at) => add(line, "td", { textContent: text(cell), className: kind(columns[at]) }));
  }
  // A column that a filter has fixed says nothing, and a phone needs the room.
  for (const row of table.rows) {
    for (const name of filters) row.cells[columns.indexOf(name)].classList.toggle("fixed", chosen.includes(name));
  }
  more.hidden = found.length <= most;
  const [shown, matching, all] = [Math.min(most, found.length), found.length, rows.length].map((count) =>
    count.toLocaleString("en"),
  );
  document.getElementById("count").textContent =
    `${matching} of ${all} rows match` + (more.hidden ? "." : `; the first ${shown} are shown.`);
}

for (const name of filters) {
  const select = control(name, "select");
  add(select, "option", { textContent: "all", value: "" });
  for (const value of new Set(rows.map((row) => text(row[columns.indexOf(name)])))) {
    add(select, "option", { textContent: value, value });
  }
}
control("search", "input", { type: "search" });
controls.measure.value = first;

const head = add(table.tHead, "tr");
columns.forEach((name, at) => {
  const cell = add(head, "th", { className: kind(name) === "number" ? "number" : "", scope: "col" });
  add(cell, "button", { textContent: name }).onclick = () => {
    order.sign = order.column === at ? -order.sign : 1;
    order.column = at;
    for (const each of head.children) each.removeAttribute("aria-sort");
    cell.setAttribute("aria-sort", order.sign > 0 ? "ascending" : "descending");
    draw();
  };
});
more.onclick = () => {
  most = Infinity;
  draw();
};
draw();

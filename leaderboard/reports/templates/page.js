// The menus, the tables and the comparison, and what each control writes to the address.

// The menus are filled only when the suite changes, so that the keyboard keeps its place.
let filledFor = null;
function fillMenus(suite) {
  if (filledFor === suite) return;
  filledFor = suite;
  const menus = { task: suite.tasks, one: suite.entries, other: suite.entries };
  for (const [id, items] of Object.entries(menus)) {
    byId(id).replaceChildren(...items.map((item) => new Option(label(item), item.name)));
  }
  byId("choices").replaceChildren();
  for (const entry of suite.entries) {
    const choice = add(byId("choices"), "label");
    add(choice, "input", { type: "checkbox", value: entry.name, autocomplete: "off" });
    add(choice, "span", {}, label(entry));
  }
}

function drawControls({ suite, task, ticked, series, log, traffic, one, other }) {
  fillMenus(suite);
  for (const [id, item] of Object.entries({ suite, task, one, other })) byId(id).value = item.name;
  byId("traffic").value = traffic;
  byId("log").checked = log;
  for (const box of every("#choices input")) {
    box.checked = ticked.includes(box.value);
    box.parentNode.classList.toggle("skipped", !named(task.series, box.value));
  }
  const sentences = [`The charts draw ${series.length} of the ${task.series.length} entries that ran ${task.name}.`];
  if (task.leader && !ticked.includes(task.leader)) sentences.push(`Its leader, ${task.leader}, is not drawn.`);
  if (series.some((line) => line.reference)) sentences.push("A reference sees more than the network delivers.");
  byId("drawn").textContent = sentences.join(" ");
}

// Each table is sorted from its first order, so that equal values fall the same way after a reload.
const tables = every("table[data-kind]").map((table) => ({ table, rows: [...table.tBodies[0].rows] }));

// The address holds a column's title, and then "ascending" or "descending".
function sortTable({ table, rows }) {
  const [title, order] = address().getAll(table.dataset.kind);
  const headings = [...table.tHead.rows[0].cells];
  const column = headings.findIndex((heading) => heading.textContent === title);
  headings.forEach((heading, i) => (heading.ariaSort = i === column ? order : null));
  const sign = order === "descending" ? -1 : 1;
  let sorted = rows;
  if (column === 0) {
    const name = (row) => row.cells[0].textContent;
    sorted = rows.toSorted((a, b) => sign * name(a).localeCompare(name(b)));
  } else if (column > 0) {
    const value = (row) => Number(row.cells[column].dataset.sort);
    const withValue = rows.filter((row) => !Number.isNaN(value(row)));
    const without = rows.filter((row) => Number.isNaN(value(row)));
    sorted = [...withValue.sort((a, b) => sign * (value(a) - value(b))), ...without];
  }
  const body = table.tBodies[0];
  if (sorted.some((row, i) => row !== body.rows[i])) body.append(...sorted);
}

function sortBy(heading) {
  const { kind } = heading.closest("table").dataset;
  const reversed = { ascending: "descending", descending: "ascending" };
  const order = reversed[heading.ariaSort] ?? heading.dataset.first;
  go({ [kind]: [heading.textContent, order], at: kind === "results" ? "table" : [] });
}

// Returns the verdict on one entry against another, and the difference of their scores.
// A board's lines come best first, and each has its lead over every line below it.
function compare(board, one, other) {
  const i = board.lines.findIndex((line) => line.name === one.name);
  const j = board.lines.findIndex((line) => line.name === other.name);
  if (i < 0 || j < 0) return { verdict: "not run", difference: "" };
  const [lead, margin, isClear] = board.lines[Math.min(i, j)].leads[Math.abs(i - j) - 1] ?? [0, 0, false];
  const like = Math.max(lead, margin, 0.001);
  const difference = `${i > j && lead ? "-" : "+"}${figures(lead, like)}\u00a0±\u00a0${figures(margin, like)}`;
  if (one.reference || other.reference) return { verdict: "none", difference };
  if (!isClear) return { verdict: "tie", difference };
  return { verdict: i < j ? "ahead" : "behind", difference };
}

function finding(board, one, other) {
  const { verdict, difference } = compare(board, one, other);
  if (verdict === "not run") {
    const absent = named(board.lines, one.name) ? other : one;
    return `there is no verdict, since ${absent.name} did not run it all`;
  }
  const phrases = { ahead: "is clearly ahead of", behind: "is clearly behind", tie: "ties with", none: "against" };
  return `${label(one)} ${phrases[verdict]} ${label(other)}: the difference in score is ${difference}`;
}

function drawComparison({ suite, task, one, other }) {
  for (const part of every(".comparing")) part.hidden = suite.boards.length === 0;
  const sentences = byId("verdicts");
  const body = byId("pairs").tBodies[0];
  sentences.replaceChildren();
  body.replaceChildren();
  for (const board of suite.boards) {
    const { verdict, difference } = compare(board, one, other);
    const row = add(body, "tr");
    row.classList.toggle("task", Boolean(named(suite.tasks, board.name)));
    row.classList.toggle("current", board.name === task.name);
    add(row, "th", { scope: "row" }, board.name);
    add(row, "td", { class: verdict }, verdict);
    add(row, "td", {}, difference);
    for (const entry of [one, other]) add(row, "td", {}, named(board.lines, entry.name)?.share);
    if (board.name === "overall") add(sentences, "p", {}, `Overall, ${finding(board, one, other)}.`);
    if (board.name === task.name) add(sentences, "p", {}, `On ${task.name}, ${finding(board, one, other)}.`);
  }
  if (one.reference || other.reference) {
    add(sentences, "p", {}, "A reference sees more than the network delivers, so there is no verdict.");
  }
}

function render() {
  const now = view();
  const { suite, task } = now;
  for (const part of every("[data-suite]")) {
    const isOfOtherTask = "task" in part.dataset && part.dataset.task !== task.name;
    part.hidden = part.dataset.suite !== suite.name || isOfOtherTask;
  }
  for (const name of every(".suite-name")) name.textContent = suite.name;
  for (const name of every(".task-name")) name.textContent = task.name;
  byId("about").textContent = document.querySelector("section:not([hidden]) .about").textContent;
  byId("bands").hidden = !task.series[0].margin;
  tables.forEach(sortTable);
  drawControls(now);
  drawCurves(now);
  drawTraffic(now);
  drawComparison(now);
  relink();
}

// An address without `show` draws the usual entries, so an empty name stands for none.
const tick = (names) => go({ show: names.length ? names : "" });

byId("suite").append(...suites.map((suite) => new Option(suite.name)));
for (const id of ["suite", "task", "traffic", "one", "other"]) {
  byId(id).onchange = () => go({ [id]: byId(id).value });
}
for (const heading of every("th[data-first]")) heading.onclick = () => sortBy(heading);
byId("log").onchange = () => go({ log: byId("log").checked });
byId("choices").onchange = ({ target }) => {
  const others = view().ticked.filter((name) => name && name !== target.value);
  tick(target.checked ? [...others, target.value] : others);
};
byId("all").onclick = () => tick(view().suite.entries.map((entry) => entry.name));
byId("none").onclick = () => tick([]);
addEventListener("popstate", arrive);
addEventListener("pageshow", arrive);
addEventListener("scroll", notePlace);
new ResizeObserver(() => drawCurves(view())).observe(byId("curves"));
document.body.classList.add("live");
arrive();

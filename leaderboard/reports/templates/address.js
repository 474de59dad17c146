// The address is the page's only state: a control writes to it, and render() draws what it says.
const suites = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);
const every = (selector) => [...document.querySelectorAll(selector)];
const named = (list, name) => list.find((item) => item.name === name);

// Returns the address's parameters. A bare #id names a place on the page, and so its suite.
function address() {
  const place = byId(location.hash.slice(1));
  if (!place) return new URLSearchParams(location.hash.slice(1));
  const suite = place.closest("[data-suite]")?.dataset.suite ?? suites[0].name;
  return new URLSearchParams({ suite, at: place.id });
}

// Returns what the address asks for, with a default for whatever it lacks or gets wrong.
function view() {
  const asked = address();
  const suiteOfTask = suites.find((suite) => named(suite.tasks, asked.get("task")));
  const suite = named(suites, asked.get("suite")) ?? suiteOfTask ?? suites[0];
  const task = named(suite.tasks, asked.get("task")) ?? named(suite.tasks, suite.opening) ?? suite.tasks[0];
  const ticked = asked.has("show") ? asked.getAll("show") : task.usual;
  const series = task.series
    .filter((line) => ticked.includes(line.name))
    .map((line) => ({ ...line, ...named(suite.entries, line.name) }));
  const hasOutlier = series.some((line) => finalRegret(line) > outlierLimit(series));
  const log = asked.has("log") ? asked.get("log") === "true" : hasOutlier;
  const traffic = asked.get("traffic") === "scalars" ? "scalars" : "messages";
  const { rounds } = task.series[0];
  const round = rounds.find((t) => t === Number(asked.get("round"))) ?? rounds.at(-1);
  const one = named(suite.entries, asked.get("one")) ?? suite.entries.find((entry) => entry.own) ?? suite.entries[0];
  const other = named(suite.entries, asked.get("other")) ?? suite.entries.find((entry) => entry !== one) ?? one;
  return { suite, task, ticked, series, log, traffic, rounds, round, one, other };
}

// Returns the address with these changes. A value is text, or a list of any length.
function amended(changes) {
  const asked = address();
  const { suite, task } = view();
  for (const [key, value] of Object.entries({ suite: suite.name, task: task.name, ...changes })) {
    asked.delete(key);
    for (const item of [value].flat()) asked.append(key, item);
  }
  return `#${asked}`;
}

// Each link within the page carries the view, so that it opens the same in a new tab.
const links = every("a[href^='#']").map((link) => ({ link, place: link.getAttribute("href").slice(1) }));
function relink() {
  const rest = amended({ at: [] });
  for (const { link, place } of links) link.href = `${rest}&at=${encodeURIComponent(place)}`;
}

// Another suite or task is a step that Back undoes. Other changes amend the current step.
function remember(changes) {
  if (changes.suite || changes.task) history.pushState("seen", "", amended(changes));
  else history.replaceState("seen", "", amended(changes));
  relink();
}

function go(changes) {
  remember(changes);
  render();
}

// A new address scrolls to its place. After Back or a reload, the browser restores the scroll.
function arrive() {
  render();
  const place = byId(address().get("at"));
  if (place?.matches("details")) place.open = true;
  if (history.state === "seen") return;
  history.replaceState("seen", "");
  if (!place) return;
  place.tabIndex = -1;
  place.scrollIntoView();
  place.focus({ preventScroll: true });
}

// The address follows the reader, to the place that begins nearest to the top of the window.
function notePlace() {
  const top = (place) => place.getBoundingClientRect().top;
  const places = every("h2[id], h3[id], figure[id], #table, details[open]");
  const reached = places.filter((place) => place.offsetParent && top(place) < innerHeight / 2);
  const [nearest] = reached.sort((a, b) => Math.abs(top(a)) - Math.abs(top(b)));
  const at = nearest?.id ?? null;
  if (at !== address().get("at")) remember({ at: at ?? [] });
}

// The gallery: its filters, and saving a selection.

const FILTERS = ["search", "split", "class", "finding"].map(byId);
let matching = [];

function addOptions(list, options) {
  list.append(...options.map(([value, name, count]) => element("option", { value }, `${name} (${number(count)})`)));
  list.hidden = !options.length;
}

function filterGallery() {
  const [words, split, label, finding] = FILTERS.map((each) => each.value);
  const members = finding && new Set(report.topics[finding].members);
  const wanted = words.trim().toLowerCase();
  matching = [...report.samples.keys()].filter((place) => {
    const sample = report.samples[place];
    return (
      (!split || sample.split === report.splits[split][0]) &&
      (!label || sample.labels.includes(+label)) &&
      (!members || members.has(place)) &&
      (!wanted || visible(sample.key).toLowerCase().includes(wanted))
    );
  });
  const isFiltered = FILTERS.some((each) => each.value);
  const held = report.samples.length;
  const part = held < report.records ? ` The page holds only ${number(held)} of the ${number(report.records)} records.` : "";
  const none = element("p.empty", {}, `No sample matches.${part}`);
  replace(byId("gallery"), matching.length ? cardList("div.cards", matching, 28, 112) : none);
  replace(
    byId("matches"),
    isFiltered ? `${number(matching.length)} of ${plural(held, "sample")} ` : `${plural(held, "sample")} `,
    coverageTag(part ? `a sample of ${number(held)} of ${number(report.records)} records` : "every record"),
  );
  byId("reset").hidden = !isFiltered;
  byId("select-all").disabled = !matching.length;
}

function setFilters(values = {}) {
  for (const each of FILTERS) each.value = values[each.id] ?? "";
  filterGallery();
}

function showSelection() {
  byId("save").textContent = selection.size ? `Save ${plural(selection.size, "key")}` : "Save keys";
  byId("save").disabled = byId("select-none").disabled = !selection.size;
}

// JSON holds any key. In ASCII, it reads the same under every locale.
function saveSelection() {
  const keys = [...selection].map((place) => report.samples[place].key).sort();
  const escaped = (found) => `\\u${found.charCodeAt(0).toString(16).padStart(4, "0")}`;
  const text = `${JSON.stringify(keys, null, 1).replace(/[\x7f-\uffff]/g, escaped)}\n`;
  const href = URL.createObjectURL(new Blob([text], { type: "application/json" }));
  element("a", { href, download: "keys.json" }).click();
}

function setUpGallery() {
  const count = (values) => values.reduce((counts, each) => counts.set(each, (counts.get(each) ?? 0) + 1), new Map());
  const splits = count(report.samples.map((sample) => sample.split));
  const classes = [...count(report.samples.flatMap((sample) => sample.labels))].map(([id, times]) => [id, report.classes[id], times]);
  const findings = report.topics.map((topic, index) => [index, topic.code, topic.members.length]);
  addOptions(byId("split"), report.splits.map(([name], index) => [index, name, splits.get(name) ?? 0]));
  byId("split").hidden = report.splits.length < 2;
  addOptions(byId("class"), classes.sort((one, other) => one[1].localeCompare(other[1], "en", { numeric: true })));
  addOptions(byId("finding"), findings.filter(([, , members]) => members));
  for (const each of FILTERS) each.addEventListener("input", filterGallery);
  byId("reset").addEventListener("click", () => (setFilters(), byId("search").focus()));
  byId("select-all").addEventListener("click", () => select(matching, true));
  byId("select-none").addEventListener("click", () => (select([...selection], false), byId("select-all").focus()));
  byId("save").addEventListener("click", saveSelection);
  document.addEventListener("selected", showSelection);
  document.body.classList.toggle("of-volumes", report.samples.some(({ panels }) => panels[2] && panels[2].feature === panels[0].feature));
  showSelection();
  filterGallery();
}

// One sample: its panels with their layers, its card, and whether it is selected.

const LAYERS = [
  { name: "boxes", title: "Boxes", key: "b", has: (sample) => sample.boxes },
  { name: "masks", title: "Masks", key: "m", has: (sample) => sample.panels.some((each) => each.mask) },
  { name: "points", title: "Key points", key: "k", has: (sample) => sample.points },
].filter((layer) => report.samples.some(layer.has));

function showLayer(name, isShown) {
  document.body.classList.toggle(`without-${name}`, !isShown);
  for (const box of document.querySelectorAll(`.layers [name=${name}]`)) box.checked = isShown;
}

for (const place of document.querySelectorAll(".layers")) {
  for (const { name, title, key } of LAYERS) {
    const box = element("input", { type: "checkbox", name, checked: "", onchange: () => showLayer(name, box.checked) });
    place.append(element("label.switch", { title: `Key: ${key.toUpperCase()}` }, box, title));
  }
}

// Samples are known by their places in `report.samples`.
const selection = new Set();

function select(places, isSelected) {
  for (const place of places) selection[isSelected ? "add" : "delete"](place);
  for (const box of document.querySelectorAll("input[data-place]")) box.checked = selection.has(+box.dataset.place);
  document.dispatchEvent(new Event("selected"));
}

const share = (tenThousandths) => `${tenThousandths / 100}%`;
const labelsOf = (sample) => sample.labels.map((id) => report.classes[id]).join(", ");

function marksOf({ boxes = [], points = [] }) {
  const box = ([top, left, bottom, right, id]) => {
    const style = { top: share(top), left: share(left), height: share(bottom - top), width: share(right - left), "--colour": hue(id) };
    const name = report.boxClasses[id];
    return element("span.box", { style }, name && element("span", {}, name));
  };
  const point = ([top, left, isSeen, object]) =>
    element(isSeen ? "span.point" : "span.point.covered", { style: { top: share(top), left: share(left), "--colour": hue(object + 1) } });
  return [...boxes.map(box), ...points.map(point)];
}

// A panel, as large as fits its cell. Boxes and key points lie on a sample's first.
function cellOf(sample, panel) {
  const frame = element("span.frame", { style: { "--ratio": panel.ratio } });
  if (panel.url) {
    const picture = element(panel.exact ? "img.exact" : "img", { src: panel.url, alt: visible(panel.feature), decoding: "async" });
    const mask = panel.mask && element("img.mask", { src: panel.mask, alt: "" });
    replace(frame, picture, mask, panel === sample.panels[0] && marksOf(sample));
  } else {
    frame.append(shape("svg", { viewBox: "-8 0 616 100", preserveAspectRatio: "none", class: "curve" }, shape("path", { d: panel.path })));
  }
  return element("span.cell", {}, frame);
}

function card(place, open, note) {
  const sample = report.samples[place];
  const panels = sample.panels.filter((each) => each.feature === sample.panels[0].feature).slice(0, 3);
  const facts = () => sample.facts.slice(0, 6).map(([name, text]) => element("span", {}, element("i", {}, name), " ", text));
  const tick = element("input", {
    type: "checkbox",
    "data-place": place,
    "aria-label": `Select ${visible(sample.key)}`,
    onchange: () => select([place], tick.checked),
  });
  tick.checked = selection.has(place);
  const button = element(
    "button.open",
    { onclick: open, title: visible(sample.key) },
    panels.length ? element(`span.stage.of-${panels.length}`, {}, panels.map((each) => cellOf(sample, each))) : element("span.stage.words", {}, facts()),
    element("span.label", {}, element("b", {}, note ?? labelsOf(sample)), splitTag(sample.split)),
    element("span.key", {}, element("bdi", {}, sample.key)),
  );
  return element("div.card", { "data-place": place }, button, tick);
}

const focusCard = (node) => node?.querySelector(".open")?.focus();

// Cards that the enlarged view steps through.
function cardList(name, places, first, step, notes = []) {
  const open = (index) => () => openViewer(places, index, (last) => focusCard(list.reach(last)));
  const list = growingList(name, places, (place, index) => card(place, open(index), notes[index]), first, step);
  list.node.addEventListener("keydown", (event) => {
    const own = event.target.closest(".card");
    if (!own || event.altKey || event.ctrlKey || event.metaKey) return;
    const columns = getComputedStyle(own.parentNode).gridTemplateColumns.split(" ").length;
    const move = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns }[event.key];
    const index = [...own.parentNode.children].indexOf(own) + move;
    if (event.key === "s") own.querySelector("input").click();
    if (index >= 0 && index < places.length) {
      event.preventDefault();
      focusCard(list.reach(index));
    }
  });
  return list.node;
}

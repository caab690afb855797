// The enlarged view of one sample.

const viewer = { dialog: byId("viewer"), places: [], index: 0, onClose: null };

// `onClose` gets the index of the sample that was shown last, to give its card the focus.
function openViewer(places, index, onClose) {
  Object.assign(viewer, { places, onClose });
  showInViewer(index);
  viewer.dialog.showModal();
}

function legendIn(sample) {
  const counts = new Map();
  for (const box of sample.boxes ?? []) counts.set(box[4], (counts.get(box[4]) ?? 0) + 1);
  const objects = [...counts].filter(([id]) => id in report.boxClasses);
  const regions = new Map(sample.panels.flatMap((panel) => panel.legend ?? []));
  return [
    ["objects", objects.map(([id, count]) => swatch(hue(id), `${report.boxClasses[id]}${count > 1 ? ` × ${count}` : ""}`))],
    ["mask", [...regions].map(([name, colour]) => swatch(colour, name))],
  ];
}

function showInViewer(index) {
  if (index < 0 || index >= viewer.places.length) return;
  viewer.index = index;
  const place = viewer.places[index];
  const sample = report.samples[place];
  const caption = (panel) => [panel.feature, panel.caption].filter(Boolean).join(": ");
  const topics = report.topics.filter((topic) => topic.members.includes(place));
  const facts = [
    ["split", [splitTag(sample.split)]],
    [sample.labels.length > 1 ? "classes" : "class", sample.boxes ? "" : labelsOf(sample)],
    ...legendIn(sample),
    ["findings", topics.map((topic) => element("span.tag.warning", {}, topic.code))],
    ...sample.facts,
  ];
  replace(byId("viewer-key"), sample.key);
  replace(byId("viewer-place"), `${number(index + 1)} of ${number(viewer.places.length)}`);
  replace(
    byId("viewer-panels"),
    sample.panels.map((panel) => element("figure", {}, cellOf(sample, panel), element("figcaption", {}, caption(panel)))),
  ).style.setProperty("--columns", sample.panels.length === 4 ? 2 : Math.min(sample.panels.length, 3) || 1);
  replace(
    byId("viewer-facts"),
    facts.filter(([, value]) => value.length).map(([name, value]) => [element("dt", {}, name), element("dd", {}, value)]),
  );
  byId("viewer-selected").dataset.place = place;
  byId("viewer-selected").checked = selection.has(place);
  // A disabled button would drop the focus, and the arrow keys with it.
  byId("previous").setAttribute("aria-disabled", index === 0);
  byId("next").setAttribute("aria-disabled", index === viewer.places.length - 1);
}

byId("previous").addEventListener("click", () => showInViewer(viewer.index - 1));
byId("next").addEventListener("click", () => showInViewer(viewer.index + 1));
byId("close").addEventListener("click", () => viewer.dialog.close());
byId("viewer-selected").addEventListener("change", ({ target }) => select([+target.dataset.place], target.checked));
viewer.dialog.addEventListener("close", () => viewer.dialog.open || viewer.onClose(viewer.index));
viewer.dialog.addEventListener("click", (event) => event.target === viewer.dialog && viewer.dialog.close());

document.addEventListener("keydown", (event) => {
  if (event.altKey || event.ctrlKey || event.metaKey || event.target.matches("[type=search], select")) return;
  const layer = LAYERS.find(({ key }) => key === event.key);
  const move = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (layer) showLayer(layer.name, document.body.classList.contains(`without-${layer.name}`));
  else if (viewer.dialog.open && move) showInViewer(viewer.index + move);
  else if (viewer.dialog.open && event.key === "s") byId("viewer-selected").click();
  else if (!viewer.dialog.open && event.key === "/") byId("search").focus();
  else return;
  event.preventDefault();
});

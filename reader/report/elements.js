// What all parts of the page share. Text enters the page only through `element`, as text nodes.

const byId = (id) => document.getElementById(id);
const report = JSON.parse(byId("content").textContent);

const number = (value) => value.toLocaleString("en-US");
const plural = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const percent = (share) => (share > 0 && share < 0.001 ? "<0.1%" : `${(100 * share).toFixed(1)}%`);

// Control characters, marks that reverse the text, and bytes that are no UTF-8 show as escapes.
function visible(text) {
  return String(text).replace(/[\x00-\x1f\x7f\u202a-\u202e\u2066-\u2069\ud800-\udfff]/gu, (found) => {
    const code = found.charCodeAt(0);
    const byte = code >> 8 === 0xdc ? code & 255 : code;
    return byte < 256 ? `\\x${byte.toString(16).padStart(2, "0")}` : `\\u${code.toString(16)}`;
  });
}

// `style` sets properties, a name that starts with "on" listens, and any other is an attribute.
function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "style") Object.entries(value).forEach((each) => node.style.setProperty(...each));
    else if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else node.setAttribute(name, value);
  }
  for (const child of children.flat(2)) {
    if (child) node.append(child instanceof Node ? child : visible(child));
  }
  return node;
}

function element(name, attributes = {}, ...children) {
  const [tag, ...classes] = name.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  return filled(node, attributes, children);
}

function shape(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

const replace = (node, ...children) => (node.replaceChildren(), filled(node, {}, children));

const SERIES = ["blue", "amber", "green", "violet", "red", "teal"];
const hue = (index) => `hsl(${((index * 137.508) % 360).toFixed()} 90% 60%)`;
const seriesColour = (index) => (index < SERIES.length ? `var(--${SERIES[index]})` : hue(index));
const splitColour = (split) => seriesColour(Math.max(report.splits.findIndex(([name]) => name === split), 0));
const splitTag = (split) => element("span.tag.split", { style: { "--colour": splitColour(split) } }, split);
const coverageTag = (words) => element(`span.coverage${words.startsWith("every") ? "" : ".sampled"}`, {}, words);
const swatch = (colour, name) => element("span.swatch", { style: { "--colour": colour } }, name);

// A list that draws its first items, and more when asked. `reach` draws up to one and gives it.
function growingList(name, items, draw, first, step = first) {
  const list = element(name);
  const more = element("button.more", {
    onclick() {
      const next = reach(list.children.length, step);
      (next.querySelector("button") ?? next).focus();
    },
  });
  function reach(index, extra = 1) {
    const end = Math.min(index + extra, items.length);
    while (list.children.length < end) list.append(draw(items[list.children.length], list.children.length));
    const left = items.length - list.children.length;
    more.hidden = !left;
    more.textContent = `Show ${number(Math.min(left, step))} more${left > step ? ` of ${number(left)}` : ""}`;
    return list.children[index];
  }
  reach(0, first);
  return { node: element("div", {}, list, more), reach };
}

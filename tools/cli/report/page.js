"use strict";
// The address ends in "#PROGRAM/STEP", so links and the browser's history choose what is shown.

const sections = [...document.querySelectorAll("section")];
const programs = document.querySelector("header select");
const all = (root, selector) => [...root.querySelectorAll(selector)];
let preferredListing = "";

const tokens = new RegExp([
  /(?<comment>\/\/.*)/,
  /(?<literal>"[^"\n]*"|\b\d[\d.]*(?:e[-+]?\d+)?[a-z]{0,3}\b)/,
  /(?<value>[%@][\w#.]+)/,
  /(?<type>\b(?:tensor|memref|vector)<[^>\n]*>|\b(?:[fi]\d+|index|float|double|u?int(?:64)?|void|bool)\b)/,
  /(?<keyword>\b(?:weft|scf|arith|vector|memref|math|func|gpu)\.\w+|\b(?:for|if|else|while|return|const)\b)/,
].map((part) => part.source).join("|"), "g");

function highlighted(text) {
  const pre = document.createElement("pre");
  let end = 0;
  for (const match of text.matchAll(tokens)) {
    const span = document.createElement("span");
    span.className = "token-" + Object.keys(match.groups).find((name) => match.groups[name]);
    span.textContent = match[0];
    pre.append(text.slice(end, match.index), span);
    end = match.index + match[0].length;
  }
  pre.append(text.slice(end));
  return pre;
}

function showCode(section, kernel) {
  const template = document.getElementById("kernel-" + kernel);
  const listings = template ? [...template.content.children] : [];
  const holder = section.querySelector(".code");
  holder.replaceChildren();
  if (listings.length === 0) return;
  const shown = listings.find((each) => each.dataset.title === preferredListing) ?? listings.at(-1);
  const bar = document.createElement("div");
  bar.className = "bar";
  for (const listing of listings) {
    const button = bar.appendChild(document.createElement("button"));
    button.textContent = listing.dataset.title;
    button.classList.toggle("chosen", listing === shown);
    button.onclick = () => {
      preferredListing = listing.dataset.title;
      showCode(section, kernel);
    };
  }
  holder.append(bar, highlighted(shown.textContent));
}

// Scrolls the graph, and not the page, until a step is in view.
function reveal(section, step) {
  const canvas = section.querySelector(".canvas");
  const box = canvas.querySelector(`[data-step="${step}"]`)?.getBoundingClientRect();
  const view = canvas.getBoundingClientRect();
  if (!box) return;
  if (box.top < view.top || box.bottom > view.bottom)
    canvas.scrollTop += box.top - view.top - Math.max(10, (view.height - box.height) / 2);
  if (box.left < view.left || box.right > view.right)
    canvas.scrollLeft += box.left - view.left - Math.max(10, (view.width - box.width) / 2);
}

function zoom(canvas, factor) {
  const svg = canvas.firstElementChild;
  const before = svg.getBoundingClientRect().width;
  const natural = svg.viewBox.baseVal.width;
  const after = Math.min(Math.max(before * factor, natural / 20), natural * 3);
  const x = canvas.scrollLeft + canvas.clientWidth / 2, y = canvas.scrollTop + canvas.clientHeight / 2;
  Object.assign(svg.style, { width: after + "px", height: "auto" });
  canvas.scrollTo(x * after / before - canvas.clientWidth / 2, y * after / before - canvas.clientHeight / 2);
}

// As wide as its pane, unless the text would get too small to read, and centred on most of its boxes.
function fit(canvas) {
  const svg = canvas.firstElementChild;
  if (svg.style.width) return;
  zoom(canvas, Math.min(1, Math.max(0.8, canvas.clientWidth / svg.viewBox.baseVal.width)));
  const middles = all(canvas, ".node").map((node) => {
    const box = node.getBoundingClientRect();
    return (box.left + box.right) / 2 - svg.getBoundingClientRect().left;
  }).sort((a, b) => a - b);
  canvas.scrollTo(middles[middles.length >> 1] - canvas.clientWidth / 2, 0);
}

function show() {
  const [, program = 0, asked] = location.hash.match(/^#(\d+)(?:\/(\d+))?$/) ?? [];
  const section = sections[program] ?? sections[0];
  if (!section) return;
  for (const each of sections) each.hidden = each !== section;
  programs.selectedIndex = sections.indexOf(section);
  fit(section.querySelector(".canvas"));

  const step = asked ?? section.dataset.first;
  for (const each of all(section, "[data-step]")) {
    const isChosen = +each.dataset.step <= +step && +step <= +(each.dataset.last ?? each.dataset.step);
    if (each.tagName === "ARTICLE") each.hidden = !isChosen;
    else each.classList.toggle("chosen", isChosen);
  }
  for (const edge of all(section, ".edge"))
    edge.classList.toggle("chosen", edge.dataset.from === step || edge.dataset.to === step);
  showCode(section, section.querySelector("article:not([hidden])")?.dataset.kernel);
  reveal(section, step);
}

// Fades the steps whose details lack the text, and returns the numbers of the others.
function filter(section, text) {
  const matching = all(section, "article")
    .filter((article) => article.textContent.toLowerCase().includes(text.toLowerCase()))
    .map((article) => article.dataset.step);
  const kept = new Set(matching);
  for (const node of all(section, ".node[data-step]")) node.classList.toggle("unmatched", !kept.has(node.dataset.step));
  for (const row of all(section, "tr[data-step]")) row.hidden = !kept.has(row.dataset.step);
  return matching;
}

function sortBy(title) {
  const table = title.closest("table");
  const isNumber = title.classList.contains("number");
  const isDescending = title.ariaSort ? title.ariaSort === "ascending" : isNumber;
  for (const each of all(table, "th")) each.ariaSort = null;
  title.ariaSort = isDescending ? "descending" : "ascending";
  const compare = (a, b) => isNumber ? a.dataset.value - b.dataset.value
                                     : a.textContent.localeCompare(b.textContent, "en", { numeric: true });
  const rows = [...table.tBodies[0].rows];
  rows.sort((a, b) => (isDescending ? -1 : 1) * compare(a.cells[title.cellIndex], b.cells[title.cellIndex]));
  for (const row of rows) table.tBodies[0].append(row);
}

sections.forEach((section, program) => {
  const canvas = section.querySelector(".canvas");
  const search = section.querySelector("input");
  const chosen = () => +section.querySelector("article:not([hidden])")?.dataset.step;
  const choose = (step) => {
    if (section.querySelector(`article[data-step="${step}"]`)) location.hash = `${program}/${step}`;
  };
  let dragged = 0;

  section.onpointerdown = () => { dragged = 0; };
  section.onclick = (event) => {
    const target = event.target.closest("[data-step]:not(article)");
    if (!target || dragged > 5) return;
    choose(target.dataset.step);
    if (target.tagName === "TR") section.scrollIntoView({ behavior: "smooth" });
  };
  canvas.onpointermove = (event) => {
    if (event.buttons !== 1 || event.pointerType !== "mouse") return;
    dragged += Math.abs(event.movementX) + Math.abs(event.movementY);
    canvas.scrollBy(-event.movementX, -event.movementY);
  };
  canvas.onwheel = (event) => {
    if (!event.ctrlKey) return;
    event.preventDefault();
    zoom(canvas, event.deltaY < 0 ? 1.1 : 1 / 1.1);
  };
  for (const button of all(section, "[data-zoom]")) button.onclick = () => zoom(canvas, +button.dataset.zoom);
  search.oninput = () => reveal(section, filter(section, search.value)[0]);
  search.onkeydown = (event) => {
    if (event.key !== "Enter") return;
    const matching = filter(section, search.value);
    choose(matching.find((step) => +step > chosen()) ?? matching[0]);
  };
  addEventListener("keydown", (event) => {
    const move = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (move && !section.hidden && !event.altKey && !event.target.matches("input, select")) choose(chosen() + move);
  });
});

for (const title of all(document, ".sortable th")) title.onclick = () => sortBy(title);
programs.onchange = () => { location.hash = programs.selectedIndex; };
addEventListener("hashchange", show);
show();

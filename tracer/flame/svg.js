"use strict";
const margin = 10, width = 1180, letter = 7.3;
const [reset, search, about] = ["reset", "search", "about"].map(id => document.getElementById(id));
const hint = about.textContent;

// The frames come depth first, so each one's parent is the last of the row below.
const lastOfRow = [];
const frames = Array.from(document.querySelectorAll(".frame"), node => {
  const { start, share, depth, name, key } = node.dataset;
  const [title, rect, text] = node.children;
  return lastOfRow[+depth] = { node, title, rect, text, name, key, start: +start, share: +share, parent: lastOfRow[depth - 1] };
});

function cut(text, room) {
  const letters = Array.from(text);
  if (letters.length <= room) return text;
  return room < 3 ? "" : letters.slice(0, room - 1).join("") + "…";
}

function zoom(base) {
  const below = new Set(), above = new Set([base]);
  for (let f = base.parent; f; f = f.parent) below.add(f);
  for (const f of frames) {
    if (above.has(f.parent)) above.add(f);
    f.node.classList.toggle("below", below.has(f));
    if (f.node.classList.toggle("hidden", !below.has(f) && !above.has(f))) continue;
    const x = margin + (below.has(f) ? 0 : (f.start - base.start) / base.share * width);
    const span = below.has(f) ? width : f.share / base.share * width;
    f.rect.setAttribute("x", x);
    f.rect.setAttribute("width", span);
    f.text.setAttribute("x", x);
    f.text.textContent = cut(f.name, Math.floor((span - 6) / letter));
  }
  reset.classList.toggle("hidden", !base.parent);
}

function matcher(words) {
  const literal = text => text.toLowerCase().includes(words.toLowerCase());
  try {
    const pattern = new RegExp(words, "i");
    return text => literal(text) || pattern.test(text);
  } catch {
    return literal;
  }
}

function mark(words) {
  const matches = matcher(words), counted = new Set();
  let share = 0;
  for (const f of frames) {
    const hit = f.node.classList.toggle("match", words !== "" && (matches(f.key) || matches(f.name)));
    if (hit && !counted.has(f.parent)) share += f.share;
    if (hit || counted.has(f.parent)) counted.add(f);
  }
  search.textContent = words === "" ? "Search (/)" : `${cut(words, 30)}: ${(100 * share).toFixed(1)}%`;
}

function ask() {
  mark(prompt("Search for text or a regular expression") ?? "");
}

function startOver() {
  if (frames.length > 0) zoom(frames[0]);
  mark("");
}

for (const f of frames) {
  f.node.addEventListener("click", () => zoom(f));
  f.node.addEventListener("mouseenter", () => {
    const letters = Array.from(f.title.textContent), room = Math.floor(width / letter);
    about.textContent = (letters.length > room ? "…" : "") + letters.slice(-room).join("");
  });
  f.node.addEventListener("mouseleave", () => { about.textContent = hint; });
}
reset.addEventListener("click", startOver);
search.addEventListener("click", ask);
window.addEventListener("keydown", event => {
  if (event.key === "Escape") startOver();
  if (event.key === "/" || event.key === "f" && (event.ctrlKey || event.metaKey)) {
    event.preventDefault();
    ask();
  }
});

// A diff works without this. It adds loading in place, the file filter, ticks, comments in place, and keys.

const byId = (id) => document.getElementById(id);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const parse = (html) => document.createRange().createContextualFragment(html);
const narrow = matchMedia("(max-width: 960px)");

async function ask(address, options = {}) {
  const headers = { "X-Fixbox-Fetch": "1" };
  const response = await fetch(address, { headers, signal: AbortSignal.timeout(40000), ...options });
  if (!response.ok) throw response;
  return response;
}

// Loading

async function load(href) {
  const wanted = new URL(href).searchParams;
  wanted.set("view", document.querySelector("#diff .segments [aria-current]").search.match(/view=(\w+)/)[1]);
  const loaded = parse(await (await ask(`${byId("run").dataset.address}/diff?${wanted}`)).text()).querySelector(".inside");
  const file = byId(`file-${wanted.get("file")}`);
  const inside = file.querySelector(".inside");
  if (inside.dataset.context === loaded.dataset.context && !loaded.querySelector("[role=alert]")) {
    for (const part of all("table", loaded)) if (byId(part.id).matches("a")) byId(part.id).replaceWith(part);
  } else {
    const editors = all("tr.editor", inside);
    inside.replaceWith(loaded);
    for (const row of editors) (lineOf(file, row.dataset.on)?.parentElement ?? loaded.querySelector("tr")).after(row);
  }
  file.open = true;
  return file;
}

const lineOf = (file, line) => file.querySelector(`[data-line="${line}"]`);

function focus(element) {
  if (!element.matches("summary, a, textarea")) element.tabIndex = -1;
  element.focus({ preventScroll: true });
}

async function goTo(link) {
  const id = link.hash.slice(1);
  if (!byId(id) || byId(id).matches("a.unsent")) await load(link.href);
  const target = byId(id);
  const file = target.closest(".file");
  if (file.hidden) filterFiles((byId("file-filter").value = ""));
  if (narrow.matches) byId("file-list")?.removeAttribute("open");
  file.open = true;
  if (!link.matches(".unsent")) target.scrollIntoView({ block: target === file ? "start" : "center" });
  focus(target === file ? file.querySelector("summary") : target);
}

// The line beside the link stays where it is on the screen.
async function widen(link) {
  const near = link.closest("tr").nextElementSibling?.querySelector("[data-line]") ?? all("[data-line]", link.closest("table")).at(-1);
  const top = near?.getBoundingClientRect().top;
  const file = await load(link.href);
  const same = near && lineOf(file, near.dataset.line);
  if (same) scrollBy(0, same.getBoundingClientRect().top - Math.min(top + 200, innerHeight - 60));
  focus(same ?? file.querySelector("summary"));
}

// The list of files

function filterFiles(typed) {
  const words = typed.toLowerCase().split(/\s+/);
  for (const file of all(".file")) {
    file.hidden = !words.every((word) => file.dataset.path.toLowerCase().includes(word));
    entryOf(file).hidden = file.hidden;
  }
  for (const heading of all("[data-repeats]")) heading.hidden = heading.nextElementSibling.hidden;
  countSeen();
}

const entryOf = (file) => document.querySelector(`#file-list [data-file="${file.dataset.file}"]`);
const seenKey = () => `fixbox seen ${byId("run").dataset.change}`;

function seenFiles() {
  try {
    return new Set(JSON.parse(localStorage.getItem(seenKey())));
  } catch {
    return new Set(); // storage may be turned off
  }
}

function showSeen(file, seen) {
  file.querySelector(".seen input").checked = seen;
  entryOf(file)?.classList.toggle("ticked", seen);
  if (seen && !file.querySelector(":target") && !file.matches(":target")) file.open = false;
}

function tick(file, seen) {
  const above = file.getBoundingClientRect().top < 0;
  showSeen(file, seen);
  file.open = !seen;
  if (above) file.scrollIntoView();
  countSeen();
  const known = seenFiles();
  known[seen ? "add" : "delete"](file.dataset.fingerprint);
  try {
    localStorage.setItem(seenKey(), JSON.stringify([...known]));
  } catch {
    // The tick then lasts as long as the page.
  }
}

function countSeen() {
  const [seen, shown] = [all(".seen input:checked").length, all(".file:not([hidden])").length];
  const words = [seen && `${seen} seen`, shown < all(".file").length && `${shown} shown`].filter(Boolean);
  if (byId("seen-count")) byId("seen-count").textContent = words.join(", ");
}

// The focused file while it is on the screen, or else the one that is being read.
function currentFile() {
  const files = all(".file:not([hidden])");
  const onScreen = (file) => file.getBoundingClientRect().bottom > 40 && file.getBoundingClientRect().top < innerHeight;
  const focused = document.activeElement.closest(".file");
  return focused && onScreen(focused) ? focused : files.find((file) => onScreen(file) && files[0].getBoundingClientRect().top < 40);
}

function markCurrent() {
  const entry = currentFile() && entryOf(currentFile());
  for (const other of all("#file-list [aria-current]")) other.removeAttribute("aria-current");
  if (!entry) return;
  entry.setAttribute("aria-current", "true");
  const list = entry.parentElement;
  list.scrollTop = Math.min(entry.offsetTop, Math.max(list.scrollTop, entry.offsetTop + entry.offsetHeight - list.clientHeight));
}

// Comments

function openEditor(cell) {
  if (!byId("comment-form")) return;
  const { line } = cell.dataset;
  let row = cell.closest("table").querySelector(`tr.editor[data-on="${line}"]`);
  if (!row) {
    row = newRow(cell.parentElement, byId("comment-form").content.cloneNode(true));
    row.classList.add("editor");
    row.dataset.on = line;
    const fields = row.querySelector("form").elements;
    fields.file.value = cell.closest(".file").dataset.file;
    fields.line.value = Math.abs(line);
    fields.removed.value = line < 0 ? "yes" : "";
    fields.text.ariaLabel = `Your comment on line ${Math.abs(line)}`;
  }
  row.querySelector("textarea").focus();
}

function newRow(after, content) {
  const row = document.createElement("tr");
  row.className = "said";
  Object.assign(row.insertCell(), { colSpan: after.closest("table").querySelectorAll("col").length }).append(content);
  after.after(row);
  return row;
}

function closeEditor(row) {
  const line = lineOf(row.closest(".file"), row.dataset.on);
  row.remove();
  if (line) focus(line);
}

async function saveComment(form, button) {
  const body = new URLSearchParams(new FormData(form, button));
  let saved;
  try {
    saved = await (await ask(form.getAttribute("action"), { method: "POST", body })).json();
  } catch (failure) {
    const page = failure.text && parse(await failure.text());
    const why = page?.querySelector("main h1") ? `${page.querySelector("main h1").textContent}.` : "Fixbox is not answering.";
    form.querySelector("[role=alert]")?.remove();
    return form.append(Object.assign(document.createElement("p"), { role: "alert", className: "callout bad", textContent: `Not saved. ${why}` }));
  }
  const [editor, earlier] = [form.closest("tr.editor"), form.closest(".comment")];
  if (editor) {
    if (!byId(`comment-${saved.id}`)) newRow(editor, parse(saved.comment));
    closeEditor(editor);
  } else {
    const file = earlier.closest(".file");
    saved.id ? earlier.replaceWith(parse(saved.comment)) : (earlier.closest("tr") ?? earlier).remove();
    focus(saved.id ? byId(`comment-${saved.id}`) : file.querySelector("summary"));
  }
  if (!byId("pending")) return;
  byId("pending").replaceWith(parse(saved.pending));
  const { count } = byId("pending").dataset;
  byId("request").required = count === "0";
  byId("request-changes").open ||= count !== "0";
  byId("announcer").textContent = `Comments to send: ${count}`;
}

// Keys

function stepFile(step) {
  const files = all(".file:not([hidden])");
  const current = currentFile();
  const past = !current && files.at(-1)?.getBoundingClientRect().bottom < 40;
  const file = files[past ? files.length - 1 : Math.max(files.indexOf(current) + step, 0)];
  if (!file) return;
  file.scrollIntoView();
  focus(file.querySelector("summary"));
}

function stepLine(step, { changes }) {
  const isChange = (row) => row?.matches(".added, .removed, :has(> .added, > .removed)");
  const cells = all(".file[open]:not([hidden]) [data-line]").filter((cell) => {
    if (!changes) return !cell.matches(".same:nth-child(2)"); // side by side, an unchanged line is there twice
    const row = cell.parentElement;
    let before = row.previousElementSibling;
    while (before?.matches(".said")) before = before.previousElementSibling;
    return isChange(row) && !isChange(before) && cell === row.querySelector("[data-line]");
  });
  if (step < 0) cells.reverse();
  const from = document.activeElement;
  const { top, bottom } = from.getBoundingClientRect();
  const order = step > 0 ? Node.DOCUMENT_POSITION_FOLLOWING : Node.DOCUMENT_POSITION_PRECEDING;
  const next = cells.find((cell) =>
    from.closest(".file") && bottom > 0 && top < innerHeight
      ? from.compareDocumentPosition(cell) & order
      : step * (cell.getBoundingClientRect().top - 40) > 0,
  );
  if (!next) return;
  next.scrollIntoView({ block: changes ? "center" : "nearest" });
  focus(next);
}

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (target.matches("textarea") && key === "Escape" && !target.value && target.closest("tr.editor")) {
    return closeEditor(target.closest("tr.editor"));
  }
  if (target.id === "file-filter" && key === "Enter") return document.querySelector("#file-list li:not([hidden]) a")?.click();
  if (event.ctrlKey || event.metaKey || event.altKey || target.matches("input:not([type=checkbox]), textarea, select")) return;
  const onLine = target.matches("[data-line]");
  const action = {
    j: () => stepFile(1),
    k: () => stepFile(-1),
    n: () => stepLine(1, { changes: true }),
    p: () => stepLine(-1, { changes: true }),
    ArrowDown: onLine && (() => stepLine(1, {})),
    ArrowUp: onLine && (() => stepLine(-1, {})),
    c: onLine && (() => openEditor(target)),
    v: () => {
      const file = currentFile();
      if (!file) return;
      tick(file, !file.querySelector(".seen input").checked);
      focus(file.querySelector("summary"));
    },
  }[key];
  if (!action || !byId("files")) return;
  event.preventDefault();
  action();
});

document.addEventListener("click", (event) => {
  const { target } = event;
  if (event.ctrlKey || event.metaKey || event.shiftKey) return;
  if (target.matches("[data-discard]")) return closeEditor(target.closest("tr.editor"));
  if (target.matches("td[data-n]")) {
    const cell = [target.nextElementSibling, target.parentElement.lastElementChild].find((each) => each.matches(".text"));
    return cell?.dataset.line && openEditor(cell);
  }
  const link = target.closest("#run a[href*='#']");
  if (!link || link.pathname !== location.pathname) return;
  const wanted = new URL(link.href).searchParams;
  const file = byId(link.hash.slice(1))?.closest(".file") ?? byId(`file-${wanted.get("file")}`);
  if (!file) return;
  event.preventDefault();
  (link.matches("[data-wider]") ? widen(link) : goTo(link)).catch(() => location.assign(link.href));
});

document.addEventListener("submit", (event) => {
  const form = event.target;
  const unsaved = all("tr.editor textarea").find((box) => box.value.trim());
  if (form.matches("[data-comments]")) {
    event.preventDefault();
    saveComment(form, event.submitter);
  } else if (unsaved && form.closest("#decision")) {
    event.preventDefault();
    unsaved.closest(".file").open = true;
    unsaved.setCustomValidity("Add this comment or cancel it first.");
    unsaved.reportValidity();
    unsaved.addEventListener("blur", () => unsaved.setCustomValidity(""), { once: true });
    unsaved.addEventListener("input", () => unsaved.setCustomValidity(""), { once: true });
  }
}, true);

document.addEventListener("toggle", ({ target }) => {
  const link = target.matches(".file[open]") && !target.querySelector("table") && target.querySelector("a.unsent");
  if (link) load(link.href).catch(() => {}); // its link is still there to follow
}, true);

document.addEventListener("input", ({ target }) => {
  if (target.id === "file-filter") filterFiles(target.value);
  if (target.matches(".seen input")) tick(target.closest(".file"), target.checked);
});

addEventListener("scroll", markCurrent, { passive: true });
document.addEventListener("focusin", markCurrent);
addEventListener("beforeunload", (event) => {
  if (all("tr.editor textarea").some((box) => box.value.trim())) event.preventDefault();
});

function start() {
  for (const element of all("[data-scripted]")) element.hidden = false;
  const [seen, fresh] = [seenFiles(), all(".file:not([data-started])")];
  for (const file of fresh) {
    file.dataset.started = "";
    showSeen(file, seen.has(file.dataset.fingerprint));
  }
  byId("file-list")?.classList.add("docked");
  if (fresh.length && narrow.matches) byId("file-list")?.removeAttribute("open");
  countSeen();
}

document.addEventListener("run-refreshed", start);
start();

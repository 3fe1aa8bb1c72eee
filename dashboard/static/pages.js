// Every page works without this. It adds live updates, keeps what is typed, and gives lists their keys.

const byId = (id) => document.getElementById(id);

async function get(address) {
  const response = await fetch(address, { headers: { "X-Fixbox-Fetch": "1" }, signal: AbortSignal.timeout(30000) });
  if (!response.ok) throw response.status;
  return response;
}

const getPage = async (address) => new DOMParser().parseFromString(await (await get(address)).text(), "text/html");

function notify(what) {
  byId("notice").hidden = !what;
  for (const line of byId("notice").children) line.hidden = line.dataset.says !== what;
}

async function readOn({ follow }) {
  const [log, entries, later] = [byId("log"), byId("entries"), byId("later")];
  const after = entries.dataset.after;
  const news = await (await get(`${byId("run").dataset.address}/live?after=${after}`)).json();
  if (entries.dataset.after !== after) return news; // a click and the timer asked at once
  const atEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 40;
  entries.insertAdjacentHTML("beforeend", news.html);
  entries.dataset.after = news.after;
  later.hidden = !news.more;
  later.search = `after=${news.after}`;
  if (follow && atEnd) log.scrollTop = log.scrollHeight;
  return news;
}

// What a person is deciding on never changes under them: they are told, and their tab stays stale.
async function refresh() {
  const page = await getPage(byId("run").dataset.address + location.search);
  const [shown, current] = [byId("run"), page.getElementById("run")];
  const [before, after] = [byId("approve"), page.getElementById("approve")];
  const otherDecision =
    shown.dataset.digest !== current.dataset.digest || (after && after.textContent !== before?.textContent);
  const typed = [...shown.querySelectorAll("textarea")].filter((box) => box.value !== box.defaultValue);
  if ((before && otherDecision) || typed.some((box) => !box.id || !page.getElementById(box.id))) return false;

  const [focused, scrolled, top] = [document.activeElement.id, byId("log").scrollTop, scrollY];
  for (const details of shown.querySelectorAll("details[id]")) {
    page.getElementById(details.id)?.toggleAttribute("open", details.open);
  }
  for (const box of typed) page.getElementById(box.id).replaceWith(box);
  for (const kept of shown.querySelectorAll("[data-keep]")) {
    const twin = page.getElementById(kept.id);
    if (twin?.dataset.keep === kept.dataset.keep) twin.replaceWith(kept);
  }
  if (after && !before) {
    // It appears where Cancel was, and must not catch a click meant for that.
    after.disabled = true;
    setTimeout(() => (after.disabled = false), 1000);
  }
  document.title = page.title;
  shown.replaceWith(current);
  document.dispatchEvent(new Event("run-refreshed"));
  byId("log").scrollTop = scrolled;
  scrollTo(scrollX, top);
  if (focused) byId(focused)?.focus({ preventScroll: true });
  byId("announcer").textContent = byId("state").textContent;
  return true;
}

async function watch() {
  let behind = false;
  while (byId("run")?.dataset.watch || behind) {
    await new Promise((resume) => setTimeout(resume, behind ? 50 : Number(byId("run").dataset.watch)));
    behind = false;
    if (document.hidden) continue;
    try {
      const { working, version } = byId("run").dataset;
      const news = await readOn({ follow: working !== undefined });
      behind = news.more;
      if (news.version !== version && !(await refresh())) return notify("changed");
      notify(null);
    } catch (status) {
      if (status === 401) return notify("signed-out");
      if (status === 404 || status === 409) return notify("changed");
      notify("offline");
    }
  }
}

document.addEventListener("click", (event) => {
  const link = event.target.closest("#later");
  if (!link || !byId("run") || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  readOn({ follow: false }).catch(() => location.assign(link.href));
});

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (key === "Enter" && (event.ctrlKey || event.metaKey) && target.matches("textarea")) return target.form?.querySelector("button").click();
  if (event.ctrlKey || event.metaKey || event.altKey || target.matches("input:not([type=checkbox]), textarea, select")) return;
  const step = !byId("files") && { j: 1, k: -1 }[key];
  const next = step ? nextRow(step) : key === "/" && document.querySelector("[type=search]");
  if (!next) return;
  event.preventDefault();
  next.closest("details")?.setAttribute("open", "");
  next.focus();
});

// From the focused row while it is on the screen, and otherwise from where the person has scrolled to.
function nextRow(step) {
  const rows = [...document.querySelectorAll("[data-row]")];
  const onScreen = rows.filter((row) => row.getBoundingClientRect().bottom > 0 && row.getBoundingClientRect().top < innerHeight);
  return onScreen.includes(document.activeElement) ? rows[Math.max(rows.indexOf(document.activeElement) + step, 0)] : (onScreen[0] ?? rows[0]);
}

// What is typed outlasts a reload, another view of the diff, and a renewed sign-in. Storage may be turned off.
const typedKey = (box) => `fixbox ${box.form.getAttribute("action").split("/").at(-2)} ${box.form.elements.name?.value} ${box.id}`;
const boxes = (within = document) => [...within.querySelectorAll("form textarea[id]")];

function stored(use) {
  try {
    return use(sessionStorage);
  } catch {
    return null;
  }
}

function restoreTyped() {
  for (const box of boxes().filter((each) => !each.value)) {
    box.value = stored((storage) => storage.getItem(typedKey(box))) ?? "";
    if (box.value) box.closest("details")?.setAttribute("open", "");
  }
}

document.addEventListener("input", ({ target }) => {
  if (boxes().includes(target)) stored((storage) => storage.setItem(typedKey(target), target.value));
});
document.addEventListener("submit", (event) => {
  if (!event.defaultPrevented) boxes(event.target).forEach((box) => stored((storage) => storage.removeItem(typedKey(box))));
});

// Going back, a browser shows the controls as they were left, beside the list as it was loaded.
addEventListener("pageshow", () => document.querySelectorAll(".filters, .dates").forEach((form) => form.reset()));

async function followChecks() {
  while (document.querySelector("[data-checking]")) {
    await new Promise((resume) => setTimeout(resume, 2000));
    const current = await getPage(location.href).then((page) => page.getElementById("checks"), () => null);
    const waiting = (part) => part.querySelectorAll("[data-checking]").length;
    if (current && waiting(current) !== waiting(byId("checks"))) {
      for (const id of ["checks", "policy"]) byId(id)?.replaceWith(document.importNode(current.ownerDocument.getElementById(id), true));
      byId("announcer").textContent = "A check has finished.";
    }
  }
}

restoreTyped();
followChecks();
if (byId("run")?.dataset.working !== undefined) byId("log").scrollTop = byId("log").scrollHeight;
watch();

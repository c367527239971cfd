// Keeps a page current. The server sends <main> again whenever it differs, and this script changes only what differs,
// so the scroll position, the focus, open diffs and typed text stay. Every page also works without it.
"use strict";

const root = document.documentElement;
const main = /** @type {HTMLElement} */ (document.querySelector("main"));
// The server sends something every five seconds, so a long silence means that the connection is dead.
const SILENCE_MS = 30000;
const RETRY_MS = 2000;
const TYPING_MS = 150;
const MIN_RELOAD_INTERVAL_MS = 30000;

/** @typedef {{title: string, html: string, mayReload?: boolean}} Page */

/**
 * @param {Node} node
 * @param {Node} wanted
 */
function morph(node, wanted) {
  if (node.isEqualNode(wanted)) return;
  if (!(node instanceof Element && wanted instanceof Element)) {
    node.nodeValue = wanted.nodeValue;
    return;
  }
  // Whether a diff is unfolded is the reader's choice.
  for (const name of node.getAttributeNames()) {
    if (name !== "open" && !wanted.hasAttribute(name)) node.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (name !== "open" && node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
  morphChildren(node, wanted);
}

/** @param {Node} node */
function key(node) {
  const name = node instanceof Element ? (node.getAttribute("id") ?? node.getAttribute("data-key")) : null;
  return `${node.nodeName} ${name ?? ""}`;
}

/**
 * A child with an id or a key is matched by it, and any other with the next one of its kind.
 * @param {Node} parent
 * @param {Node} wanted
 */
function morphChildren(parent, wanted) {
  /** @type {Map<string, ChildNode[]>} */
  const unused = new Map();
  for (const child of [...parent.childNodes].reverse()) {
    if (!unused.has(key(child))) unused.set(key(child), []);
    unused.get(key(child))?.push(child);
  }
  const pairs = [...wanted.childNodes].map((child) => ({ own: unused.get(key(child))?.pop(), child }));
  for (const child of [...unused.values()].flat()) child.remove();
  let next = parent.firstChild;
  for (const { own, child } of pairs) {
    if (own === next) next = own.nextSibling;
    else parent.insertBefore(own ?? child, next);
    if (own) morph(own, child);
  }
}

const relative = new Intl.RelativeTimeFormat("en", { style: "short" });
/** @type {[Intl.RelativeTimeFormatUnit, number][]} */
const UNITS = [["day", 86400], ["hour", 3600], ["minute", 60]];

/** @param {ParentNode} within */
function showAges(within) {
  for (const time of within.querySelectorAll("time")) {
    if (!time.dateTime) continue;
    const seconds = (Date.parse(time.dateTime) - Date.now()) / 1000;
    const [unit, length] = UNITS.find(([, length]) => Math.abs(seconds) >= length) ?? [];
    if (unit && length) time.textContent = relative.format(Math.trunc(seconds / length), unit);
    else time.textContent = seconds > 5 ? "in under a minute" : "just now";
  }
}

/** @type {string | null | undefined} */
let reviewed;

// A button must never come to confirm another change than the one that its reader has reviewed.
function guardConfirmation() {
  const change = main.querySelector("[data-change]")?.getAttribute("data-change");
  reviewed ??= change;
  if (change && change !== reviewed) root.dataset.replaced = "";
}

/** @param {Page} page */
function show({ title, html }) {
  const template = document.createElement("template");
  template.innerHTML = html;
  showAges(template.content);
  const focused = document.activeElement;
  morphChildren(main, template.content);
  if (focused?.isConnected && focused !== document.activeElement) setFocus(focused, { preventScroll: true });
  document.title = title;
  guardConfirmation();
}

/**
 * @param {Element | null | undefined} element
 * @param {FocusOptions} [options]
 */
function setFocus(element, options) {
  if (element instanceof HTMLElement || element instanceof SVGElement) element.focus(options);
}

/** @type {EventSource | undefined} */
let source;
/** @type {number | undefined} */
let timer;

function disconnect() {
  source?.close();
  clearTimeout(timer);
}

function retry() {
  disconnect();
  root.dataset.connection = "lost";
  timer = setTimeout(connect, RETRY_MS);
}

/** @param {Event} event */
function heard({ type }) {
  root.dataset.connection = type === "stale" ? "stale" : "live";
  clearTimeout(timer);
  timer = setTimeout(retry, SILENCE_MS);
}

/**
 * After a restart of the server, loading the page again logs its user in again. That must not go on for ever, nor bring
 * another change under a button than the one that is being reviewed.
 * @param {Page} page
 */
function end(page) {
  disconnect();
  const isDue = () => Date.now() - Number(sessionStorage.getItem("reloadedAt")) > MIN_RELOAD_INTERVAL_MS;
  if (page.mayReload && !reviewed && isDue()) {
    sessionStorage.setItem("reloadedAt", String(Date.now()));
    location.reload();
    return;
  }
  root.dataset.connection = "ended";
  show(page);
}

/**
 * An EventSource does not say why it was refused, so a second request finds out whether the session has ended.
 * @param {Event} event
 */
async function failed({ target }) {
  if (!(target instanceof EventSource)) return;
  const wasRefused = target.readyState === EventSource.CLOSED;
  retry();
  if (!wasRefused) return;
  const reply = await fetch(target.url, { headers: { accept: "text/event-stream" } }).catch(() => null);
  if (reply?.status === 401) end(await reply.json());
  else reply?.body?.cancel();
}

// A browser opens only six connections to a server, so a hidden tab gives its own up.
function connect() {
  disconnect();
  if (document.hidden || !("live" in main.dataset)) return;
  source = new EventSource(location.pathname + location.search);
  timer = setTimeout(retry, SILENCE_MS);
  source.onerror = failed;
  source.addEventListener("stale", heard);
  source.addEventListener("unchanged", heard);
  source.addEventListener("page", (event) => {
    heard(event);
    show(JSON.parse(event.data));
  });
  source.addEventListener("end", (event) => end(JSON.parse(event.data)));
}

/** @type {number | undefined} */
let typing;

// A filter applies while it is typed, and goes into the address, which can so be shared.
main.addEventListener("input", ({ target }) => {
  const form = target instanceof Element ? target.closest("form") : null;
  if (!form?.matches(".filters")) return;
  clearTimeout(typing);
  typing = setTimeout(() => {
    const filled = [...new FormData(form)].filter(([, value]) => value);
    const query = new URLSearchParams(filled.map(([name, value]) => [name, String(value)])).toString();
    history.replaceState(null, "", location.pathname + (query && `?${query}`));
    connect();
  }, TYPING_MS);
});

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const step = { j: 1, k: -1 }[event.key];
  if (event.target instanceof HTMLElement && event.target.matches("input, select")) {
    if (event.key === "Escape") event.target.blur();
  } else if (event.key === "/") {
    event.preventDefault();
    setFocus(main.querySelector("input[type=search]"));
  } else if (step) {
    /** @type {(Element | null)[]} */
    const stops = [...main.querySelectorAll("a.name, summary")];
    setFocus(stops[stops.indexOf(document.activeElement) + step]);
  }
});

document.addEventListener("visibilitychange", connect);
setInterval(() => showAges(main), 15000);
showAges(main);
guardConfirmation();
connect();

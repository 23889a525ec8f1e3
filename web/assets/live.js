// Fetches pages with the token, keeps them up to date, and sends what their buttons ask for.
// The server renders and escapes everything; no markup is made here.
"use strict";

const REFRESH_MS = 1000;
const root = new URL(".", location.href);
const tokenKey = `millrun token ${root.pathname}`;
const page = () => document.getElementById("page");
const wantsToken = () => document.getElementById("sign-in") !== null;

let token = localStorage.getItem(tokenKey);
let isTokenNew = false;
// Counts requests for pages, so that a late answer never replaces a newer one.
let turn = 0;
let timer;

function offer(text) {
  // A header takes only ASCII.
  token = encodeURIComponent(text.trim());
  isTokenNew = true;
}

function send(address, options) {
  const url = new URL(address, root);
  // Behind a prefix is a proxy, and YARN's passes on no Authorization header.
  if (root.pathname !== "/" && !options.method && token) url.searchParams.set("token", token);
  const headers = { ...options.headers, ...(token && { Authorization: `Bearer ${token}` }) };
  return fetch(url, { ...options, headers, signal: AbortSignal.timeout(30000) });
}

// Makes `old` like `fresh` in place, so that scrolling, selection and focus survive.
function morph(old, fresh) {
  if (old.nodeName !== fresh.nodeName || old.id !== fresh.id) return old.replaceWith(fresh);
  if (old.isEqualNode(fresh)) return;
  if (old.nodeType !== Node.ELEMENT_NODE) {
    const { data } = fresh;
    return data.startsWith(old.data) ? old.appendData(data.slice(old.length)) : (old.data = data);
  }
  fresh.toggleAttribute("open", old.hasAttribute("open"));
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) old.setAttribute(name, value);
  const children = [...fresh.childNodes];
  children.forEach((child, index) => {
    const twin = child.id && old.querySelector(`:scope > #${CSS.escape(child.id)}`);
    const here = old.childNodes[index];
    if (twin && twin !== here) old.insertBefore(twin, here);
    if (!twin && (!here || here.id)) old.insertBefore(child, here);
    else morph(twin || here, child);
  });
  while (old.childNodes.length > children.length) old.lastChild.remove();
}

function replace(old, fresh) {
  old.replaceWith(fresh);
}

async function load(update) {
  clearTimeout(timer);
  const mine = ++turn;
  const text = await send(location.href, { headers: { Accept: "text/html" } })
    .then((answer) => answer.text())
    .catch(() => "");
  if (mine !== turn) return;
  const fresh = new DOMParser().parseFromString(text, "text/html");
  const content = fresh.getElementById("page");
  if (content) {
    document.title = fresh.title;
    update(page(), content);
  } else {
    page().classList.add("offline", "live");
  }
  page().hidden = false;
  settle();
}

function settle() {
  // Only a token that has worked is kept, so a bad link signs nobody out.
  if (isTokenNew && !wantsToken()) localStorage.setItem(tokenKey, token);
  isTokenNew = false;
  if (page().classList.contains("live")) timer = setTimeout(refresh, REFRESH_MS);
}

function refresh() {
  if (document.hidden) return;
  const { scrollHeight } = document.documentElement;
  const isFollowingLog = document.getElementById("log") && scrollY > 0 && scrollY + innerHeight >= scrollHeight - 4;
  load(morph).then(() => isFollowingLog && scrollTo(0, document.documentElement.scrollHeight));
}

async function go(address) {
  history.pushState(null, "", address);
  await load(replace);
  scrollTo(0, 0);
}

async function post(address) {
  try {
    const answer = await send(address, { method: "POST" });
    if (!answer.ok) alert((await answer.json()).error);
  } catch {
    alert("The JobTracker did not answer.");
  }
  load(morph);
}

document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href]");
  const button = event.target.closest("button");
  if (link && !(event.ctrlKey || event.metaKey || event.shiftKey || event.altKey)) {
    event.preventDefault();
    go(link.href);
  } else if (button?.dataset.post) {
    const { post: address, question } = button.dataset;
    if (confirm(question)) post(address);
  } else if (button?.id === "sign-out") {
    token = null;
    localStorage.removeItem(tokenKey);
    load(replace);
  }
});

document.addEventListener("change", ({ target }) => {
  if (!target.dataset.post || !target.value) return;
  post(target.dataset.post + target.value);
  target.value = "";
});

document.addEventListener("submit", (event) => {
  event.preventDefault();
  const fields = new URLSearchParams(new FormData(event.target));
  if (!wantsToken()) return go(`${event.target.action}?${fields}`);
  offer(fields.get("token"));
  load(replace);
});

document.addEventListener("visibilitychange", () => page().classList.contains("live") && refresh());
addEventListener("storage", () => (token = localStorage.getItem(tokenKey)));
addEventListener("popstate", () => load(replace));

// A link's token leaves the address bar, and with it bookmarks and shared screens.
const here = new URL(location.href);
if (here.searchParams.has("token") && !wantsToken()) offer(here.searchParams.get("token"));
here.searchParams.delete("token");
history.replaceState(null, "", here);

if (wantsToken() && token) {
  page().hidden = true;
  load(replace);
} else {
  settle();
}

// Calls to the service, and the few helpers that build the page. Text is only ever set as text.

export const $ = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function fillTable(table, header, rows) {
  const row = (cells, tag) => element("tr", {}, ...cells.map((cell) => element(tag, {}, cell ?? "")));
  table.replaceChildren(
    element("thead", {}, row(header, "th")),
    element("tbody", {}, ...rows.map((cells) => row(cells, "td"))),
  );
}

// A choice is a value, or a pair of a value and its label. The selection is kept if it can be.
export function fillSelect(select, choices, chosen = select.value) {
  const pairs = choices.map((choice) => (Array.isArray(choice) ? choice : [choice, choice]));
  select.replaceChildren(...pairs.map(([value, label]) => new Option(label, value, false, value === chosen)));
  return select;
}

export const key = () => sessionStorage.getItem("key");

export async function call(path, { headers = {}, ...options } = {}) {
  const authorization = key() ? { Authorization: `Bearer ${key()}` } : {};
  const reply = await fetch(path.replace(/^\//, ""), { ...options, headers: { ...headers, ...authorization } });
  if (reply.ok) return reply;
  const problem = await reply.json().catch(() => ({}));
  throw Object.assign(new Error(problem.detail ?? `The answer was ${reply.status}.`), { status: reply.status });
}

export const json = async (...request) => (await call(...request)).json();

// Wraps a handler, so that whatever goes wrong in it is shown in that place.
export const reportingTo = (id, action) => async (event) => {
  if (event?.type === "submit") event.preventDefault();
  $(id).textContent = "";
  try {
    await action(event);
  } catch (error) {
    $(id).textContent = error.message;
  }
};

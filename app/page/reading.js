// The file, its options, and how the service reads it.

import { $, element, fillSelect, fillTable, json, reportingTo } from "./api.js";

export const reading = { file: null, options: {}, preview: null };
const ROLES = ["analyte", "covariate", "factor", "identifier"];
const MOST_COLUMNS = 600;
let latest = 0;

export function uploadForm() {
  const form = new FormData();
  form.append("file", reading.file);
  form.append("options", JSON.stringify(reading.options));
  if ($("limits").files[0]) form.append("limits", $("limits").files[0]);
  return form;
}

export async function choose(file) {
  Object.assign(reading, { file, options: {} });
  for (const id of ["layout", "preset", "limits", "formula"]) $(id).value = "";
  await preview();
}

async function preview() {
  const turn = ++latest;
  Object.assign(reading, { preview: null });
  $("run").disabled = true;
  $("file-status").textContent = `Reading ${reading.file.name}…`;
  try {
    const shown = await json("/v1/datasets/preview", { method: "POST", body: uploadForm() });
    if (turn === latest) show((reading.preview = shown));
  } finally {
    $("file-status").textContent = "";
    document.dispatchEvent(new Event("read"));
  }
}

const amending = (change) => reportingTo("reading-error", (event) => {
  change(reading.options, event.target);
  return preview();
});

// Without a prototype, so that a column may have any name.
const part = (holder, name) => (holder[name] = Object.assign(Object.create(null), holder[name]));

function setLimit(options, name, text) {
  delete part(options, "roles")[name];
  part(part(options, "analytes"), name).lod = text === "" ? undefined : Number(text);
}

function setRole(options, name, role) {
  const [roles, analytes] = [part(options, "roles"), part(options, "analytes")];
  delete roles[name];
  if (role === "analyte") return part(analytes, name);
  delete analytes[name];
  roles[name] = role;
}

function columnRow({ name, role, unit, n_detected, n_left, n_interval, n_right, n_missing }, index) {
  const choice = element("select", { id: `role-${index}`, ariaLabel: `Role of ${name}` });
  choice.onchange = amending((options, { value }) => setRole(options, name, value));
  const limit = element("input", { id: `lod-${index}`, type: "number", step: "any", ariaLabel: `LOD of ${name}` });
  limit.value = reading.options.analytes?.[name]?.lod ?? "";
  limit.onchange = amending((options, { value }) => setLimit(options, name, value));
  const counts = [n_detected, n_left, n_interval, n_right, n_missing].map((count) => count || "");
  const isNumber = role === "analyte" || role === "covariate";
  return [name, ROLES.includes(role) ? fillSelect(choice, ROLES, role) : role, unit, isNumber ? limit : "", ...counts];
}

function show({ n_rows, columns, rows, source, sheets, mapping, notices, error }) {
  const focused = document.activeElement.id;
  const analytes = columns.filter(({ role }) => role === "analyte");
  const nondetects = analytes.reduce((sum, { n_left }) => sum + n_left, 0);
  const counts = `${n_rows} samples, ${analytes.length} analytes, ${nondetects} nondetects.`;
  $("summary").textContent = `${reading.file.name}: ${error ? "it cannot be read yet." : counts}`;
  $("reading-error").textContent = error?.detail ?? "";
  const header = ["column", "role", "unit", "set an LOD", "known", "nondetect", "between limits", "over range", "missing"];
  const listed = [...analytes, ...columns.filter(({ role }) => role !== "analyte")].slice(0, MOST_COLUMNS);
  fillTable($("columns"), error ? [] : header, listed.map((each) => columnRow(each, columns.indexOf(each))));
  fillTable($("rows"), columns.map(({ name }) => name), error ? source : rows);
  const byCode = new Map();
  for (const { code, message } of notices) byCode.set(code, [...(byCode.get(code) ?? []), message]);
  $("notices").replaceChildren(...[...byCode.values()].map(([first, ...rest]) =>
    element("li", {}, first + (rest.length ? ` (And ${rest.length} more of this kind.)` : ""))));
  $("sheet-field").hidden = sheets.length < 2;
  fillSelect($("sheet"), sheets, mapping.sheet?.[0]);
  $("options").value = JSON.stringify(mapping, null, 1).replace(/\n {2,}|\n (?=[\]}])/g, " ");
  if (error) $("correct").open = $("rows-box").open = true;
  if (error?.code === "missing_limit") $("limit-name").value = error.column;
  $("reading").hidden = false;
  if (focused) $(focused)?.focus();
}

for (const [id, field] of [["layout", "layout"], ["preset", "mapping"], ["sheet", "sheet"]]) {
  $(id).onchange = amending((options, { value }) => (options[field] = value || undefined));
}
$("limits").onchange = amending(() => {});
$("limit-form").onsubmit = amending((options) => setLimit(options, $("limit-name").value, $("limit-value").value));
$("options-form").onsubmit = amending(() => (reading.options = JSON.parse($("options").value)));

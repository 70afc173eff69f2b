// The analysis, its job, and earlier jobs.

import { $, call, element, fillSelect, fillTable, json, key, reportingTo } from "./api.js";
import { choose, reading, uploadForm } from "./reading.js";

const EXAMPLE_FORMULA = "log(lead) ~ log(zinc) + land_use";
const DOWNLOADS = [
  ["report", "Report", "html"], ["workbook", "Workbook", "xlsx"], ["estimates", "Estimates", "csv"],
  ["imputations", "Imputations", "csv"], ["completed", "Completed table", "csv"], ["result", "Result", "json"],
];
const pause = (seconds) => new Promise((resolve) => setTimeout(resolve, 1000 * seconds));
const when = (job) => new Date(job.created).toLocaleString();
let shown = null; // the id of the job on the page
let earlier = [];
let cursor = null;

const withForests = () => $("kind").value === "impute" && /^(smi|nmi)/.test($("method").value);

function request() {
  const value = (id) => ($(id).closest("[hidden]") ? "" : $(id).value.trim());
  const [kind, formula] = [$("kind").value, value("formula")];
  const fields = { kind, labels: { file: reading.file.name.slice(0, 200) } };
  for (const id of ["method", "response", "batch", "by", "model"]) fields[id] = value(id) || undefined;
  if (value("seed")) fields.seed = Number(value("seed"));
  if (kind === "fit") fields.formula = formula;
  if (kind === "impute" && formula) fields.analyses = [{ formula, family: value("family") || undefined }];
  if (kind === "impute" && !withForests()) fields.verdict = $("verdict").checked;
  return fields;
}

function curl() {
  const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;
  const start = `curl -sS --fail-with-body${key() ? ' -H "Authorization: Bearer $SUBLOD_API_KEY"' : ""}`;
  const api = (path) => quoted(new URL(`v1/${path}`, location).href);
  const file = (field, { name }) => `-F ${quoted(`${field}=@"${name.replace(/["\\]/g, "\\$&")}"`)}`;
  const parts = [file("file", reading.file), ...[...$("limits").files].map((each) => file("limits", each))];
  const body = `'{"dataset":"'$DATASET${quoted(`",${JSON.stringify(request()).slice(1)}`)}`;
  return [
    `DATASET=$(${start} ${api("datasets")} ${parts.join(" ")} \\`,
    `  --form-string ${quoted(`options=${JSON.stringify(reading.options)}`)} | cut -d'"' -f4)`,
    `JOB=$(${start} ${api("jobs")} -H 'Prefer: wait=300' -H 'Content-Type: application/json' \\`,
    `  -d ${body} | cut -d'"' -f4)`,
    `${start} ${api("jobs/")}$JOB/report -o report.html`,
  ].join("\n");
}

function showChoices() {
  const kind = $("kind").value;
  const active = [kind, kind === "impute" && (withForests() ? "forests" : "inference")];
  for (const field of document.querySelectorAll("[data-for]")) {
    field.hidden = !field.dataset.for.split(" ").some((each) => active.includes(each));
  }
  if (reading.file) $("curl").textContent = curl();
}

document.addEventListener("read", () => {
  const columns = reading.preview?.columns ?? [];
  const named = (...roles) => columns.filter(({ role }) => roles.includes(role)).map(({ name }) => name);
  const [first, second = first] = named("analyte").map(inFormula);
  fillSelect($("insert"), [["", "choose…"], ...named("analyte", "covariate", "factor")], "");
  fillSelect($("response"), named("analyte", "covariate", "factor"));
  for (const id of ["batch", "by"]) fillSelect($(id), [["", "none"], ...named("factor", "identifier")]);
  $("formula").placeholder = first ? `such as log(${first}) ~ log(${second})` : "such as y ~ x";
  $("analysis").hidden = $("run").disabled = !columns.length;
  showChoices();
});

const inFormula = (name) => (/^[A-Za-z][\w.]*$/.test(name) ? name : `\`${name}\``);

async function run() {
  $("run").disabled = true;
  try {
    const dataset = await json("/v1/datasets", { method: "POST", body: uploadForm() });
    const body = JSON.stringify({ ...request(), dataset: dataset.id });
    const submitting = json("/v1/jobs", { method: "POST", headers: { "Content-Type": "application/json" }, body });
    // The job has its own copy of the table, so deleting the job leaves nothing behind.
    open((await submitting.finally(() => call(`/v1/datasets/${dataset.id}`, { method: "DELETE" }))).id);
  } finally {
    $("run").disabled = false;
  }
}

const open = (id) => reportingTo("job-error", async () => {
  history.replaceState(null, "", `#${(shown = id)}`);
  $("job").hidden = false;
  $("report").hidden = true;
  $("downloads").replaceChildren();
  $("h-job").focus();
  const job = await follow(id);
  if (shown !== id) return;
  listJobs();
  if (job.error) throw new Error(job.error.detail);
  if (job.status !== "successful") return;
  const offered = DOWNLOADS.filter(([name]) => job.links[name]);
  $("downloads").append(...offered.map((each) => downloadButton(job, ...each)));
  $("status").textContent = "Drawing the report…";
  const report = await (await call(job.links.report)).text();
  if (shown !== id) return;
  Object.assign($("report"), { hidden: false, srcdoc: report });
  $("status").textContent = `${job.kind} of ${job.labels.file ?? job.reference ?? job.id}, ${when(job)}.`;
})();

async function follow(id) {
  for (let wait = 0; shown === id; wait = 1) {
    try {
      const job = await json(`/v1/jobs/${id}`, { headers: { Prefer: `wait=${wait}` } });
      if (shown !== id) break;
      $("running").hidden = Boolean(job.finished);
      $("progress").value = job.progress;
      $("status").textContent = { accepted: "Waiting for a worker…", running: "Running…", dismissed: "Cancelled." }[job.status] ?? "";
      if (job.finished) return job;
    } catch (error) {
      if (error.status < 429) throw error;
      $("status").textContent = "The service is away. The job is kept.";
      await pause(2);
    }
  }
}

function downloadButton(job, name, label, ending) {
  const onclick = reportingTo("job-error", async () => {
    const href = URL.createObjectURL(await (await call(job.links[name])).blob());
    element("a", { href, download: `${name}.${ending}` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  });
  return element("button", { type: "button", onclick }, `${label} (${ending})`);
}

const listJobs = reportingTo("earlier-error", async (more) => {
  const page = await json(`/v1/jobs?limit=10${more ? `&cursor=${cursor}` : ""}`);
  [earlier, cursor] = [more ? [...earlier, ...page.items] : page.items, page.next_cursor];
  const button = (label, job, onclick) =>
    element("button", { type: "button", onclick, ariaLabel: `${label} ${job.kind} of ${when(job)}` }, label);
  const remove = (job) => reportingTo("earlier-error", async () => {
    if (!confirm(job.finished ? "Delete this job and its data?" : "Cancel this job?")) return;
    await call(job.links.self, { method: "DELETE" });
    if (shown === job.id) [shown, $("job").hidden] = [null, true];
    await listJobs();
  });
  const rows = earlier.map((job) => [
    when(job), job.labels.file ?? job.reference, job.kind, job.status,
    element("span", {}, button("Open", job, () => open(job.id)), " ", button("Delete", job, remove(job))),
  ]);
  fillTable($("earlier"), rows.length ? ["started", "file", "job", "status", ""] : ["None yet."], rows);
  $("more").hidden = !cursor;
  const models = (await json("/v1/jobs?kind=train&status=successful")).items;
  fillSelect($("model"), models.map((job) => [job.id, `${job.labels.file ?? job.id}, ${when(job)}`]));
});

async function start() {
  const { presets, saved } = await json("/v1/mappings");
  fillSelect($("preset"), [["", "as proposed"], ...presets, ...saved]);
  await listJobs();
  if (/^#[0-9a-f]{32}$/.test(location.hash)) open(location.hash.slice(1));
}

$("file").onchange = reportingTo("file-error", ({ target }) => target.files[0] && choose(target.files[0]));
$("example").onclick = reportingTo("file-error", async () => {
  $("file").value = "";
  await choose(new File([await (await call("/page/wells.csv")).blob()], "wells.csv"));
  $("formula").value = EXAMPLE_FORMULA;
  showChoices();
});
for (const type of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(type, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dragging", type === "dragover");
    if (type !== "drop") return;
    $("file").files = event.dataTransfer.files;
    $("file").dispatchEvent(new Event("change"));
  });
}
$("insert").onchange = ({ target }) => {
  const { selectionStart, selectionEnd } = $("formula");
  $("formula").setRangeText(inFormula(target.value), selectionStart, selectionEnd, "end");
  target.value = "";
  $("formula").focus();
  showChoices();
};
$("analysis").oninput = showChoices;
$("analysis").onsubmit = reportingTo("run-error", run);
$("copy").onclick = async () => {
  getSelection().selectAllChildren($("curl"));
  const copied = await navigator.clipboard?.writeText($("curl").textContent).then(() => true, () => false);
  $("copied").textContent = copied ? "Copied." : "Selected: press Ctrl+C.";
};
$("cancel").onclick = reportingTo("job-error", () => call(`/v1/jobs/${shown}`, { method: "DELETE" }));
$("more").onclick = listJobs;
$("report").onload = ({ target }) => {
  const page = target.contentDocument.documentElement;
  new ResizeObserver(() => (target.style.height = `${page.offsetHeight + 2}px`)).observe(page);
  if (!target.hidden) $("job").scrollIntoView();
};
$("key-form").onsubmit = reportingTo("key-error", async () => {
  sessionStorage.setItem("key", $("key").value.trim());
  await start();
  $("key").value = "";
  $("key").placeholder = "A key is in use until this tab is closed.";
  $("file").focus();
});

reportingTo("file-error", async () => {
  $("key-form").hidden = !(await json("/page/settings")).needs_key;
  if ($("key-form").hidden || key()) await start();
  else $("key").focus();
})();

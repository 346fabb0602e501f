// Users' text enters the page only through textContent. What goes into innerHTML was escaped by the server's templates.
const $ = (id) => document.getElementById(id);
const MOST_BYTES = 32 * 2 ** 20;

const remarks = new Map(); // By a sentence's text, so that checking again loses no note.
let sentences = [];
let chosen, auditKey, running;

async function post(path, body, signal) {
  const response = await fetch(path, { method: "POST", body, signal }).catch((error) => {
    throw signal?.aborted ? error : new Error("The server does not answer. Start it again; nothing here is lost.");
  });
  if (response.ok) return response;
  const reply = await response.json().catch(() => ({}));
  throw new Error(reply.error ?? `The server failed (HTTP ${response.status}).`);
}

const showingErrors = (action) => async (...given) => {
  $("error").textContent = "";
  try {
    await action(...given);
  } catch (error) {
    if (error.name === "AbortError") return;
    $("error").textContent = error.message;
    $("progress").textContent = "";
    $("error").scrollIntoView({ block: "nearest" });
  }
};

function checkSize(file, most) {
  if (file.size > most) throw new Error(`${file.name} is over the limit of ${most / 2 ** 20} MB.`);
}

async function readText(file) {
  checkSize(file, MOST_BYTES);
  const { text } = await (await post(`text?name=${encodeURIComponent(file.name)}`, file)).json();
  $("text").value = text;
  $("text").onpaste();
}

function useRecord(file) {
  const files = new DataTransfer();
  files.items.add(file);
  $("record").files = files.files;
  $("trial").value = "";
}

async function recordFields() {
  const [file] = $("record").files;
  if (!file) return {};
  checkSize(file, MOST_BYTES / 2); // It grows by a third on its way.
  const { promise, resolve, reject } = Promise.withResolvers();
  const reader = Object.assign(new FileReader(), { onload: resolve, onerror: () => reject(reader.error) });
  reader.readAsDataURL(file);
  await promise;
  return { record_name: file.name, record: reader.result.split(",")[1] ?? "" };
}

async function* events(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let piece; !(piece = await reader.read()).done; ) {
    const lines = (rest + piece.value).split("\n");
    rest = lines.pop();
    yield* lines.map((line) => JSON.parse(line));
  }
}

async function check() {
  running?.abort();
  running = new AbortController();
  const { signal } = running;
  $("progress").textContent = "Reading the record…";
  const request = { text: $("text").value.toWellFormed(), trial: $("trial").value, whole: $("whole").checked };
  const response = await post("audit", JSON.stringify({ ...request, ...(await recordFields()) }), signal);
  for await (const event of events(response)) {
    if (event.error) throw new Error(event.error);
    if (event.sentences) layOut(event);
    else if (event.sentence) mark(event);
    else return finish(event);
  }
  throw new Error("The server stopped before the end. Check the text again.");
}

function layOut(event) {
  sentences = event.sentences.map((text, index) => {
    const element = Object.assign(document.createElement("span"), { className: "sentence waiting", role: "button" });
    element.append(document.createElement("sup"), text);
    const sentence = { number: index + 1, text, element, remark: remarks.get(text) ?? { note: "", dismissed: false } };
    remarks.set(text, sentence.remark);
    element.onclick = () => choose(sentence, true);
    element.onkeydown = (press) => {
      if (press.key !== "Enter" && press.key !== " ") return;
      press.preventDefault();
      choose(sentence, true);
    };
    return sentence;
  });
  $("manuscript").replaceChildren(...event.gaps.flatMap((gap, index) => [gap, sentences[index]?.element ?? ""]));
  $("about").innerHTML = event.trial;
  $("outcomes").replaceChildren();
  chosen = undefined;
  $("chosen").hidden = $("downloads").hidden = true;
  $("results").hidden = $("hint").hidden = false;
  $("progress").textContent = `Checking ${sentences.length} sentences…`;
}

function mark(event) {
  const sentence = Object.assign(sentences[event.sentence - 1], { finding: event });
  sentence.element.tabIndex = 0;
  sentence.element.title = event.label;
  sentence.element.firstChild.textContent = `${sentence.number} ${event.mark}`;
  shade(sentence);
  $("progress").textContent = `Checked ${sentence.number} of ${sentences.length} sentences…`;
}

function shade({ element, finding, remark }) {
  element.className = `sentence ${finding.status}${remark.dismissed ? " dismissed" : ""}`;
}

function finish(event) {
  auditKey = event.audit;
  $("progress").textContent = event.summary;
  $("outcomes").innerHTML = event.outcomes;
  $("downloads").hidden = false;
  const first = sentences.find(({ finding }) => finding.status === "contradicted") ?? sentences[0];
  if (first && !chosen) choose(first, false);
}

function choose(sentence, movesFocus) {
  if (!sentence.finding) return;
  chosen?.element.removeAttribute("aria-current");
  chosen = sentence;
  const { finding, remark } = sentence;
  sentence.element.ariaCurrent = "true";
  $("status").className = `status ${finding.status}`;
  $("status").textContent = `${finding.mark} ${finding.label}`;
  $("number").textContent = `Sentence ${sentence.number}`;
  $("quote").textContent = sentence.text;
  $("details").innerHTML = finding.details;
  $("dismissed").checked = remark.dismissed;
  $("note").value = remark.note;
  $("hint").hidden = true;
  $("chosen").hidden = false;
  if (movesFocus) $("panel").focus();
}

async function download(format) {
  const noted = Object.fromEntries(sentences.map(({ number, remark }) => [number, remark]));
  const response = await post("report", JSON.stringify({ audit: auditKey, format, remarks: noted }));
  const href = URL.createObjectURL(await response.blob());
  Object.assign(document.createElement("a"), { href, download: `audit.${format}` }).click();
  URL.revokeObjectURL(href);
}

async function loadExample() {
  const [text, example] = await Promise.all(["example.txt", "example.json"].map((name) => fetch(name)));
  if ($("text").value.trim() && !confirm("Replace your text with the example?")) return;
  $("text").value = await text.text();
  useRecord(new File([await example.blob()], "example.json"));
}

const take = showingErrors((file) => (/\.json$/i.test(file.name) ? useRecord(file) : readText(file)));

$("form").onsubmit = (event) => {
  event.preventDefault();
  showingErrors(check)();
};
$("file").onchange = () => [...$("file").files].forEach(take);
$("trial").oninput = () => ($("record").value = ""); // So that it is plain which of the two names the trial.
$("text").onpaste = () => {
  if ($("record").files[0]?.name === "example.json") $("record").value = ""; // Another text is not about the example.
};
$("record").onchange = () => ($("trial").value = "");
$("example").onclick = showingErrors(loadExample);
$("note").oninput = () => (chosen.remark.note = $("note").value.toWellFormed());
$("dismissed").onchange = () => {
  chosen.remark.dismissed = $("dismissed").checked;
  shade(chosen);
};
$("panel").onkeydown = (press) => {
  if (press.key === "Escape") chosen?.element.focus();
};
$("downloads").onclick = showingErrors(({ target }) => target.dataset.format && download(target.dataset.format));
document.ondragover = (event) => event.preventDefault();
document.ondrop = (event) => {
  if (!event.dataTransfer.files.length) return;
  event.preventDefault();
  [...event.dataTransfer.files].forEach(take);
};

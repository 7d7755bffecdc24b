// Shows the proof of whatever carries `data-proof`. Text goes into text nodes, never into markup.
"use strict";

const steps = JSON.parse(document.getElementById("steps").textContent);
const panel = document.getElementById("proof");

function element(tag, className, text = "") {
  return Object.assign(document.createElement(tag), { className, textContent: text });
}

function line(tag, step) {
  const made = element(tag, `step ${step.kind}`);
  const notes = [
    step.source?.split("/").pop(),
    step.stops && `stops ${step.stops}`,
    step.rule ?? (step.kind === "given" && "fact"),
  ];
  made.append(element("code", "", step.text), element("small", "", notes.filter(Boolean).join(" · ")));
  return made;
}

const MAIN_LINE = 10;

// How many steps to open from a reason on: the main line, and whatever keeps a row absent.
function reach(step, number, depth, isRoot) {
  const reason = steps[number];
  if (!depth || !reason.telling) return 0;
  const isObstacle = step.kind !== "absent" && reason.kind === "absent";
  return isRoot || isObstacle || number === step.lead ? depth - 1 : 0;
}

// A proof shares its parts, so a branch is built only when it is opened.
function tree(number, depth, isRoot = false) {
  const step = steps[number];
  if (!step.reasons.length) return line("div", step);
  const branch = element("details", "");
  const fill = () => {
    if (branch.children.length > 1) return;
    branch.append(...step.reasons.map((each) => tree(each, reach(step, each, depth, isRoot))));
  };
  branch.append(line("summary", step));
  branch.addEventListener("toggle", fill);
  if (depth) {
    branch.open = true;
    fill();
  }
  return branch;
}

// Text between backticks is code.
function paragraph(className, text) {
  const made = element("p", className);
  made.append(...text.split("`").map((piece, index) => (index % 2 ? element("code", "", piece) : piece)));
  return made;
}

function explanation(number, index) {
  const { says, remedies = [] } = steps[number];
  return [
    ...(says ? [paragraph("says", says.join(" "))] : []),
    ...remedies.map((each) => paragraph("remedy", each)),
    tree(number, index ? 0 : MAIN_LINE, true),
  ];
}

document.addEventListener("click", (event) => {
  const chosen = event.target.closest("[data-proof]");
  if (!chosen) return;
  document.querySelector(".chosen")?.classList.remove("chosen");
  chosen.classList.add("chosen");
  panel.replaceChildren(...chosen.dataset.proof.split(" ").map(Number).flatMap(explanation));
});

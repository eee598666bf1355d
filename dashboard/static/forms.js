// Changing a running twin from the page. A receipt follows its change until the twin has taken or refused it.

import { CONTROLS, SCENARIOS, keysOf } from "shadowatt/changes.js";
import { request } from "shadowatt/client.js";
import { find, onAction, option, update } from "shadowatt/dom.js";
import { sentences } from "shadowatt/format.js";

const OPTIONAL_FIELDS = ["amount", "hosts", "during", "sleep", "wake", "share"];

let overview;

class ChangeForm {
  #awaited = null;
  #isSending = false;

  constructor(selector, path, changes, bodyOf) {
    const form = find(selector);
    Object.assign(this, { form, path, changes, output: form.querySelector("output") });
    const { change } = form.elements;
    update(change, Object.entries(changes).map(([value, { label }]) => option(label, value)));
    change.onchange = () => this.#showFields(changes[change.value]);
    change.onchange();
    form.onsubmit = (event) => {
      event.preventDefault();
      const fields = Object.fromEntries(new FormData(form));
      this.send(() => [bodyOf(changes[fields.change], fields)]);
    };
  }

  #showFields({ unit, asks = [] }) {
    this.form.querySelector(".unit").textContent = unit;
    for (const field of OPTIONAL_FIELDS.map((name) => this.form.elements[name]).filter(Boolean)) {
      field.parentNode.hidden = field.disabled = !(field.name === "amount" ? unit : asks.includes(field.name));
    }
  }

  async send(bodiesOf) {
    if (this.#isSending) return;
    [this.#isSending, this.#awaited] = [true, null];
    const known = { records: overview.left_out.records.count, controls: overview.controls.count };
    try {
      this.#say("Sending…");
      for (const body of bodiesOf()) {
        const { message } = await request(this.path, body);
        this.#awaited = { ...known, body, message };
      }
      this.#say(sentences(this.#awaited.message));
    } catch (error) {
      this.#awaited = null;
      this.#say(`Not sent: ${error.message}.`, "caveat");
    }
    this.#isSending = false;
  }

  show(unchangeable) {
    this.form.hidden = !overview.streamed || overview.finished;
    for (const each of this.form.elements.change.options) {
      each.hidden = each.disabled = Boolean(this.changes[each.value].needsGpus && !overview.site?.gpus);
    }
    const fields = this.form.querySelector("fieldset");
    if (fields.disabled !== Boolean(unchangeable)) {
      fields.disabled = Boolean(unchangeable);
      this.#say(unchangeable ? `Nothing can be sent now: ${unchangeable}.` : "");
    }
    if (this.#awaited && !this.#isSending) this.#follow(this.#awaited);
  }

  #follow({ body, message, records, controls }) {
    const isOwn = ({ scenario, target }) =>
      body.name ? scenario === body.name || (body.sweep && scenario?.startsWith(`${body.name}-`)) : !scenario && target == (body.node ?? body.group);
    const refusal = overview.refused.find((each) => each.number >= records && isOwn(each));
    const { scenarios, sweeps = {} } = overview.summary;
    const isTaken = body.name ? [scenarios, sweeps].some((all) => Object.hasOwn(all, body.name)) : overview.controls.count > controls;
    if (refusal) this.#say(`The twin refused it: ${refusal.reason}.`, "caveat");
    else if (isTaken) this.#say(sentences(message, "the twin has taken it"));
    if (refusal) this.#awaited = null;
  }

  #say(value, className = "") {
    if (this.output.value !== value) Object.assign(this.output, { value, className });
  }
}

/** A group's name is also that of its first host, unless the topology names its hosts. The group is meant. */
function targetOf(text) {
  const name = text.trim();
  if (!name) return {};
  return overview.site?.groups.includes(name) ? { group: name } : { node: name };
}

const scenarioForm = new ChangeForm("#scenario-form", "api/scenarios", SCENARIOS, (change, fields) => ({
  name: fields.name.trim(),
  ...keysOf(change, fields, true),
}));
const capForm = new ChangeForm("#cap-form", "api/controls", CONTROLS, (change, fields) => ({
  ...targetOf(fields.node),
  ...keysOf(change, fields, false),
}));
onAction("undo", (targets) => capForm.send(() => targets.map((target) => ({ action: "reset", ...target }))));

export function showForms(latest, { unchangeable }) {
  overview = latest;
  const groups = () => (overview.site?.groups ?? []).map((name) => option(name));
  update(scenarioForm.form.elements.hosts, option("All groups", ""), groups());
  update(find("#groups"), groups());
  for (const form of [scenarioForm, capForm]) form.show(unchangeable);
}

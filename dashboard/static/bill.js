// Who used it? The bill for a chosen grouping and period, and its CSV.

import { recall, remember } from "shadowatt/address.js";
import { action, element, find, option, paragraphs, table, update, withAttributes } from "shadowatt/dom.js";
import { energy, mass, money, number, percent, sentence } from "shadowatt/format.js";
import { DAY_MS, day, fromClock, inSiteTime, period } from "shadowatt/time.js";

const OWN_DAYS = "days";
const RENEWAL_MS = 60_000; // A large site's bill takes seconds, so a live page does not ask with every window.
const FIELDS = ["by", "period", "first", "last", "idle"];

export class Bill {
  #form = find("#bill-form");
  #fields = this.#form.elements;
  #overview;
  #asked = {};

  /** `source.isLive` where any period and rule can be asked for. A report holds a few. */
  constructor(source) {
    this.source = source;
    this.#fields.idle.parentNode.hidden = !source.isLive;
    this.#form.onchange = () => {
      remember(Object.fromEntries(FIELDS.map((name) => [name, this.#isUsed(name) ? this.#fields[name].value : null])));
      this.#load();
    };
    this.#form.onsubmit = (event) => {
      event.preventDefault();
      this.#download().catch((error) => this.#showProblem(error));
    };
  }

  async show(overview) {
    const isFirst = !this.#overview;
    this.#overview = overview;
    const { groupings, billed_periods: periods } = overview;
    update(this.#fields.by, groupings.map((name) => option(capitalised(name), name)));
    update(
      this.#fields.period,
      periods.map(({ name, label }) => option(label, name)),
      this.source.isLive && option("Other days…", OWN_DAYS),
    );
    if (isFirst) this.#recall();
    const isOld = overview.now_ms !== this.#asked.nowMs && (overview.finished || Date.now() > this.#asked.at + RENEWAL_MS);
    if (isFirst || isOld || groupings.length !== this.#asked.groupings) await this.#load();
  }

  #isUsed = (name) => !["first", "last"].includes(name) || this.#fields.period.value === OWN_DAYS;

  #recall() {
    const { start, end } = this.#overview.summary;
    [this.#fields.first.value, this.#fields.last.value] = [day(start), day(Date.parse(end) - 1)];
    for (const name of FIELDS) {
      const [field, usual] = [this.#fields[name], this.#fields[name].value];
      field.value = recall(name) ?? usual;
      field.value ||= usual; // A field takes only what it offers.
    }
  }

  get #question() {
    const { by, idle, period: name, first, last } = Object.fromEntries(new FormData(this.#form));
    if (name !== OWN_DAYS) return { by, idle, ...this.#overview.billed_periods.find((each) => each.name === name) };
    if (!(first && last && first <= last)) throw new Error("choose a first day, and a last day that is not before it");
    const [begin_ms, end_ms] = [Date.parse(first), Date.parse(last) + DAY_MS].map(fromClock);
    return { by, idle, name: `${first}-to-${last}`, begin_ms, end_ms };
  }

  async #load() {
    for (const name of ["first", "last"]) this.#fields[name].parentNode.hidden = !this.#isUsed(name);
    const asked = (this.#asked = { at: Date.now(), nowMs: this.#overview.now_ms, groupings: this.#overview.groupings.length });
    find("#bill-rows").ariaBusy = true;
    try {
      const bill = await this.source.bill(this.#question);
      if (asked === this.#asked) this.#showBill(bill);
    } catch (error) {
      if (asked === this.#asked) this.#showProblem(error);
    }
    if (asked === this.#asked) find("#bill-rows").ariaBusy = false;
  }

  #showProblem({ message }) {
    update(find("#bill-extent"));
    update(find("#bill-rows"), paragraphs("p.caveat", [message]));
  }

  #showBill({ by, start_time, end_time, data, total, sums, currency, notes, warnings }) {
    const { groupings, has_token } = this.#overview;
    update(find("#bill-extent"), start_time < end_time && `By ${by}, from ${period(start_time, end_time)}.`);
    const sum = { ...sums, [by]: "Whole site" };
    const most = Math.max(...data.map((row) => row.energy_kwh));
    const share = (row) => {
      const bar = withAttributes(element("i"), { style: `width: ${(70 * Math.max(row.energy_kwh, 0)) / most}%` });
      return row !== sum && sums.energy_kwh > 0 && element("span.share", bar, percent((100 * row.energy_kwh) / sums.energy_kwh).replace(" ", "\u00a0"));
    };
    const column = (heading, key, format) => Boolean(sums[key]) && [heading, "number", (row) => format(row[key])];
    const columns = [
      [capitalised(by), "prose", (row) => row[by]],
      ["Share of the energy", "wide", share],
      ["Energy", "number", (row) => energy(row.energy_kwh)],
      sums.facility_kwh !== sums.energy_kwh && column("With cooling", "facility_kwh", energy),
      column("Carbon", "carbon_kg", mass),
      column("Cost", "cost", (cost) => money(cost, currency)),
      column("Core-hours", "core_hours", number),
      column("GPU-hours", "gpu_hours", number),
    ];
    const classOf = (row) => (row === sum ? "sum" : ["(idle)", "(overhead)"].includes(row[by]) ? "nobody" : "");
    const command = this.source.isLive ? "serve" : "report";
    const signIn = has_token && this.source.isLive && [" Or ", action("sign-in", null, "sign in with the token"), "."];
    update(
      find("#bill-rows"),
      table(columns.filter(Boolean), [...data, sum], { shown: 10, classOf }),
      total > data.length && element("p.quiet", `These are ${number(data.length)} of ${number(total)} rows. The CSV has them all.`),
      paragraphs("p.caveat", warnings.map(inSiteTime)),
      element(
        "ul.quiet",
        paragraphs("li", notes),
        !groupings.includes("user") && element("li", "Users are not named here. ", element("code", `shadowatt ${command} --user-names`), " names them.", signIn),
      ),
    );
  }

  async #download() {
    const question = this.#question;
    const href = URL.createObjectURL(await this.source.billCsv(question));
    Object.assign(element("a"), { href, download: `bill-${question.name}-by-${question.by}.csv` }).click();
    setTimeout(() => URL.revokeObjectURL(href), RENEWAL_MS);
  }
}

const capitalised = (word) => sentence(`${word} `).trim();

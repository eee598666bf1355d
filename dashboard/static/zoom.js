// The time range in view, and the buttons that change it.

import { recall, remember } from "shadowatt/address.js";
import { find } from "shadowatt/dom.js";
import { HOUR_MS, MINUTE_MS } from "shadowatt/time.js";

const LONGEST_MS = 230 * 365 * 24 * HOUR_MS; // A run's times end in the year 2200.

export class Zoom {
  #extent = [0, 0];
  #openingMs = null; // The length in view until the reader or the address chooses one.
  #lengthMs; // Null for the whole run.
  #endMs; // Null to follow the run's end as it grows.
  #lengths = [...find("#zoom").querySelectorAll("[data-hours]")];
  #pans = [...find("#zoom").querySelectorAll("[data-pan]")];

  constructor(onChange) {
    this.onChange = onChange;
    for (const button of this.#lengths) button.onclick = () => this.#set(lengthOf(button), this.#endMs);
    for (const button of this.#pans) {
      button.onclick = () => this.#set(this.#length, this.range[1] + (button.dataset.pan * this.#length) / 2);
    }
    this.#recall();
    addEventListener("hashchange", () => {
      this.#recall();
      this.#showButtons();
      onChange();
    });
  }

  get #length() {
    return this.#lengthMs === undefined ? this.#openingMs : this.#lengthMs;
  }

  /** Null while the whole run is in view. */
  get range() {
    const endMs = this.#endMs ?? this.#extent[1];
    return this.#length && [Math.max(endMs - this.#length, 0), endMs];
  }

  setRun(extent, openingMs) {
    [this.#extent, this.#openingMs] = [extent, openingMs];
    this.#showButtons();
  }

  /** Unlike the buttons, a drag over the scenarios can reach past the end of the site's own lines. */
  select(range) {
    this.#lengthMs = range && Math.max(range[1] - range[0], MINUTE_MS);
    this.#endMs = range && range[1];
    this.#changed();
  }

  #set(lengthMs, endMs) {
    const [firstMs, lastMs] = this.#extent;
    this.#lengthMs = lengthMs;
    this.#endMs = lengthMs && endMs && endMs < lastMs ? Math.max(endMs, firstMs + lengthMs) : null;
    this.#changed();
  }

  #changed() {
    const [from, to] = this.#endMs ? this.range.map((ms) => new Date(ms).toISOString()) : [null, null];
    remember({ from, to, hours: from ? null : this.#lengthMs / HOUR_MS || "all" });
    this.#showButtons();
    this.onChange();
  }

  #recall() {
    const [from, to, hours] = [Date.parse(recall("from")), Date.parse(recall("to")), recall("hours")];
    const isSpan = from >= 0 && to > from && to < LONGEST_MS;
    const asked = hours > 0 ? Math.max(hours * HOUR_MS, MINUTE_MS) : hours === "all" ? null : undefined;
    [this.#lengthMs, this.#endMs] = isSpan ? [Math.max(to - from, MINUTE_MS), to] : [asked, null];
  }

  #showButtons() {
    const [firstMs, lastMs] = this.#extent;
    const [beginMs, endMs] = this.range ?? this.#extent;
    for (const button of this.#lengths) {
      button.hidden = lengthOf(button) && lengthOf(button) > 0.9 * (lastMs - firstMs);
      button.ariaPressed = lengthOf(button) === this.#length;
    }
    this.#pans[0].disabled = !this.range || beginMs <= firstMs;
    this.#pans[1].disabled = endMs >= lastMs;
  }
}

const lengthOf = (button) => button.dataset.hours * HOUR_MS || null;

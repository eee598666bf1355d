// Lines on a regular time axis, as `series.py` encodes them.

const GAP_SPACINGS = 4; // A line breaks where it has no value for this many times its usual spacing.

export class Lines {
  constructor(firstMs, stepMs, unitMs, values) {
    Object.assign(this, { firstMs, stepMs, unitMs, values });
  }

  static decode({ first_ms, step_ms, unit_ms, values }) {
    const decoded = Object.entries(values).map(([name, text]) => [name, floatsOf(text)]);
    return new Lines(first_ms, step_ms, unit_ms, new Map(decoded));
  }

  /** The points in a range, and one more on either side so that lines reach the chart's edges. */
  between([beginMs, endMs]) {
    const first = Math.max(Math.floor((beginMs - this.firstMs) / this.stepMs) - 1, 0);
    const end = Math.max(Math.ceil((endMs - this.firstMs) / this.stepMs) + 2, 0);
    const values = [...this.values].map(([name, all]) => [name, all.subarray(first, end)]);
    return new Lines(this.firstMs + first * this.stepMs, this.stepMs, this.unitMs, new Map(values));
  }

  largest(...names) {
    const larger = (most, value) => (value > most ? value : most);
    return names.reduce((most, name) => this.values.get(name)?.reduce(larger, most) ?? most, 0);
  }

  /** A mean stands amid the samples that it covers. */
  timeOf(index) {
    return Math.round(this.firstMs - (this.stepMs - this.unitMs) / 2 + index * this.stepMs);
  }

  /** Plotly's `x` and `y` for a line, in units of `size`. It also breaks at each of `outages`, [from, until]. */
  points(name, size = 1, outages = []) {
    const values = this.values.get(name) ?? [];
    const known = [...values.keys()].filter((index) => !Number.isNaN(values[index]));
    const spacings = known.slice(1).map((index, at) => index - known[at]);
    const usual = spacings.toSorted((a, b) => a - b)[spacings.length >> 1];
    const [x, y] = [[], []];
    known.forEach((index, at) => {
      const [time, spacing] = [this.timeOf(index), spacings[at - 1]];
      const liesBetween = ([from, until]) => x.at(-1) < (from + until) / 2 && (from + until) / 2 < time;
      if (spacing > GAP_SPACINGS * usual || (spacing > 1 && outages.some(liesBetween))) {
        x.push(x.at(-1));
        y.push(null);
      }
      x.push(time);
      y.push(values[index] / size);
    });
    return { x, y };
  }
}

export function decodeSeries(groups) {
  return Object.fromEntries(Object.entries(groups).map(([name, lines]) => [name, Lines.decode(lines)]));
}

export function floatsOf(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index += 1) bytes[index] = text.charCodeAt(index);
  return new Float32Array(bytes.buffer);
}

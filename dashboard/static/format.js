// Numbers and quantities as text.

export const UNKNOWN = "–";

// Each unit is 1,000 times the one before it.
export const WATTS = ["W", "kW", "MW", "GW"];
export const GRAMS = ["g", "kg", "t", "kt"];
const WATT_HOURS = WATTS.map((unit) => `${unit}h`);

export function number(value, decimals = 0) {
  if (value == null) return UNKNOWN;
  // Intl would take a tenth of the page's time to start.
  const [whole, fraction] = value.toFixed(decimals).replace(/^-([0.]*)$/, "$1").split(".");
  return whole.replace(/\B(?=(\d{3})+$)/g, ",") + (fraction ? `.${fraction}` : "");
}

export function count(value, noun) {
  return `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
}

/** The unit in which a value has at most four digits before the point. */
export function unitFor(value, units) {
  let step = 0;
  while (step < units.length - 1 && Math.abs(value) >= 10_000 * 1000 ** step) step += 1;
  return { unit: units[step], size: 1000 ** step };
}

function quantity(value, units) {
  if (value == null) return UNKNOWN;
  const { unit, size } = unitFor(value, units);
  return `${number(value / size, Math.abs(value / size) < 1000 ? 1 : 0)} ${unit}`;
}

export const power = (watts) => quantity(watts, WATTS);
export const energy = (kwh) =>
  Math.abs(kwh) >= 1 && Math.abs(kwh) < 10 ? `${number(kwh, 2)} kWh` : quantity(kwh == null ? null : kwh * 1000, WATT_HOURS);
export const mass = (kg) => quantity(kg == null ? null : kg * 1000, GRAMS);
export const percent = (value, decimals = 1) => (value == null ? UNKNOWN : `${number(value, decimals)} %`);

export function duration(seconds) {
  if (seconds == null) return UNKNOWN;
  const [size, unit] = [
    [86_400, "d"],
    [3600, "h"],
    [60, "min"],
  ].find(([size]) => seconds >= size) ?? [1, "s"];
  return `${number(seconds / size, 1).replace(/\.0$/, "")} ${unit}`;
}

/** A difference with its sign, which is left out where it rounds to nothing. */
export function signed(value, format) {
  if (value == null) return UNKNOWN;
  const text = format(Math.abs(value));
  return /[1-9]/.test(text) ? `${value > 0 ? "+" : "−"}${text}` : text;
}

export function money(amount, currency) {
  if (amount == null) return UNKNOWN;
  return [number(amount, Math.abs(amount) < 10_000 ? 2 : 0).replace("-", "−"), currency].filter(Boolean).join(" ");
}

/** Texts that begin with a name, such as a file's or a host's, keep its case. */
export const sentence = (text) => text.replace(/^[a-z]+ /, (word) => word[0].toUpperCase() + word.slice(1));
export const sentences = (...texts) =>
  texts
    .filter(Boolean)
    .map((text) => `${sentence(text).replace(/\.$/, "")}.`)
    .join(" ");

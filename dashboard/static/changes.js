// What the forms offer. Each has its label, the unit of its amount, the path that the amount sets, the further
// fields that it asks for, and the other keys that it sends.

const percent = (amount) => amount / 100;
const ofHosts = ({ hosts }) => ({ hosts: hosts || undefined });
const timed = ({ during }) => ({ during: during.trim() || undefined });

const hostCap = (label, unit, key) => ({
  label,
  unit,
  path: ["set", key],
  asks: ["hosts", "during"],
  more: (fields) => ({ ...ofHosts(fields), ...timed(fields) }),
});
const siteLimit = (label, by) => ({
  label,
  unit: "Kilowatts",
  path: ["site_limit", "watts"],
  scaled: (kilowatts) => 1000 * kilowatts,
  asks: ["during"],
  more: (fields) => ({ site_limit: { by }, ...timed(fields) }),
});
const deferral = (label, follow) => ({
  label,
  unit: "Most hours of delay",
  path: ["defer", "max_hours"],
  asks: ["share"],
  more: ({ share }) => ({ defer: { follow, share: percent(share) } }),
});
const factor = (label, path) => ({ label, unit: "Percent of now", path, scaled: percent });

export const SCENARIOS = {
  count: { ...factor("Number of hosts", ["scale", "count"]), asks: ["hosts"], more: ofHosts },
  cap: hostCap("Power cap on each host", "Watts a host", "frequencyControl.capWatts"),
  gpu_cap: { ...hostCap("Power cap on each GPU", "Watts a GPU", "gpuControl.capWatts"), needsGpus: true },
  speed: { ...factor("Core speed", ["scale", "cpu.coreSpeed"]), asks: ["hosts"], more: ofHosts },
  power_down: {
    label: "Power down idle hosts",
    unit: "After minutes",
    path: ["power_down", "idle_minutes"],
    asks: ["sleep", "wake"],
    more: ({ sleep, wake }) => ({ power_down: { sleep_watts: Number(sleep), wake_seconds: Number(wake) } }),
  },
  limit_cap: siteLimit("Site limit, by slowing hosts", "cap"),
  limit_queue: siteLimit("Site limit, by holding jobs", "queue"),
  defer_carbon: deferral("Defer jobs to cleaner hours", "carbon"),
  defer_price: deferral("Defer jobs to cheaper hours", "price"),
  load: factor("Amount of work", ["load"]),
  easy: { label: "EASY backfilling", more: () => ({ queueing: "easy" }) },
  carbon: { label: "Grid intensity", unit: "gCO₂/kWh", path: ["carbon"] },
  price: { label: "Flat price", unit: "Price of a kWh", path: ["price"] },
  pue: { label: "Cooling and losses", unit: "PUE", path: ["pue"] },
};

const control = (label, unit, key, action) => ({ label, unit, path: [key], more: () => ({ action }) });

export const CONTROLS = {
  cap: control("Power cap", "Watts a host", "capWatts", "rapl.set_power_cap_watts"),
  gpu_cap: { ...control("Power cap on each GPU", "Watts a GPU", "capWatts", "gpu.set_power_cap_watts"), needsGpus: true },
  throttle: control("Throttle", "Percent slower", "throttlePct", "dvfs.set_throttle_pct"),
};

/** The keys that a change sends. Several amounts make a sweep, where that is allowed. */
export function keysOf({ path, scaled = (amount) => amount, more = () => ({}) }, fields, canSweep) {
  const keys = more(fields);
  if (!path) return keys;
  const words = fields.amount.trim().split(/[,;]?\s+/);
  // "1,5" and "1,000" are different numbers in different countries, and "1 000" is two.
  if (!words.every((word) => /^-?(0|[1-9]\d*)?(\.\d+)?$/.test(word) && /\d/.test(word)) || (words.length > 1 && !canSweep)) {
    throw new Error("write the amount in plain digits, such as 1500 or 0.8");
  }
  const amounts = words.map((word) => scaled(Number(word)));
  const [[outer, inner], [amount]] = [path, amounts];
  if (amounts.length > 1) return { ...keys, sweep: { [path.join(".")]: amounts } };
  return { ...keys, [outer]: inner ? { ...keys[outer], [inner]: amount } : amount };
}

// Times as the site's clocks show them, whatever the reader's own zone. Everywhere else they are epoch milliseconds.

export const [MINUTE_MS, HOUR_MS, DAY_MS] = [60_000, 3_600_000, 86_400_000];

const STEPS_MS = [
  ...[10, 30].map((seconds) => 1000 * seconds),
  ...[1, 2, 5, 10, 15, 30].map((minutes) => minutes * MINUTE_MS),
  ...[1, 2, 3, 6, 12].map((hours) => hours * HOUR_MS),
  ...[1, 2, 4, 7, 14].map((days) => days * DAY_MS),
];
const MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];

export const zone = { name: "UTC", offsets: [[0, 0]] }; // As `parts/zone.py` gives it.

const offsetAt = (ms) => (zone.offsets.findLast(([fromMs]) => fromMs <= ms) ?? zone.offsets[0])[1];
const toClock = (ms) => ms + offsetAt(ms);
export const fromClock = (clockMs) => clockMs - offsetAt(clockMs - offsetAt(clockMs));

export const second = (time) => new Date(toClock(+new Date(time))).toISOString().slice(0, 19).replace("T", " ");
export const minute = (time) => second(time).slice(0, 16);
export const day = (time) => second(time).slice(0, 10);
export const period = (begin, end) => `${minute(begin)} to ${minute(end)}`;
export const inSiteTime = (text) => text.replace(/\d{4}-\d\d-\d\dT\d\d:\d\d:[\d.]+Z/g, (time) => minute(time));

/** At most about `most` round times of the site's clocks, as Plotly takes them. */
export function ticks([beginMs, endMs], most) {
  const stepMs = STEPS_MS.find((ms) => ms * most >= endMs - beginMs);
  const [first, last] = [toClock(beginMs), toClock(endMs)];
  const all = stepMs ? evenTimes(first, last, stepMs) : months(first, last, most);
  const clocks = all.filter((clock) => toClock(fromClock(clock)) === clock); // Clocks skip an hour in spring.
  const labels = clocks.map((clock) => {
    const date = new Date(clock);
    const [month, time] = [MONTHS[date.getUTCMonth()], date.toISOString().slice(11, stepMs < MINUTE_MS ? 19 : 16)];
    if (!stepMs) return [month, date.getUTCFullYear()];
    return stepMs < DAY_MS ? [time, `${month} ${date.getUTCDate()}`] : [`${month} ${date.getUTCDate()}`];
  });
  const ticktext = labels.map(([own, wider], at) => (wider === labels[at - 1]?.[1] ? own : `${own}<br>${wider}`));
  return { tickvals: clocks.map(fromClock), ticktext };
}

function evenTimes(first, last, stepMs) {
  const start = Math.ceil(first / stepMs);
  return Array.from({ length: Math.floor(last / stepMs) - start + 1 }, (_, index) => (start + index) * stepMs);
}

function months(first, last, most) {
  const [begin, end] = [first, last].map((ms) => 12 * new Date(ms).getUTCFullYear() + new Date(ms).getUTCMonth());
  const step = [1, 2, 3, 6].find((size) => size * most >= end - begin) ?? 12 * Math.ceil((end - begin) / 12 / most);
  return evenTimes(begin + 1, end, step).map((month) => Date.UTC(Math.floor(month / 12), month % 12));
}

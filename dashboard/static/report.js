// The report's entry point. Its data lies in the page, the lines at several levels of detail.

import { showVerdict } from "shadowatt/alerts.js";
import { showControls } from "shadowatt/controls.js";
import { find } from "shadowatt/dom.js";
import { showWarnings } from "shadowatt/figures.js";
import { decodeSeries } from "shadowatt/lines.js";
import { View } from "shadowatt/view.js";

const ENOUGH_POINTS = 400;

const { overview, levels, nodes, bills } = JSON.parse(find("#run").textContent);
const decoded = [];

const source = {
  series(range) {
    const suffices = (level) => !range || (range[1] - range[0]) / level.site.step_ms >= ENOUGH_POINTS;
    const index = levels.some(suffices) ? levels.findIndex(suffices) : levels.length - 1;
    const series = (decoded[index] ??= decodeSeries(levels[index]));
    return range
      ? Object.fromEntries(Object.entries(series).map(([name, lines]) => [name, lines.between(range)]))
      : series;
  },
  nodeMap: () => nodes?.map,
  nodeHistory: () => nodes?.histories,
  bill: ({ name, by }) => bills[name][by],
  billCsv: ({ name, by }) => new Blob([bills[name][by].csv], { type: "text/csv" }),
};

find("#state").textContent = overview.finished ? "Finished run" : "Snapshot of an unfinished run";
new View(source, reportError).show(overview);
showVerdict(overview);
showWarnings(overview.summary.warnings ?? []);
showControls(overview, false);

#include "report/html/style.h"

namespace foldwise::html {

const std::string_view style_sheet = R"css(
:root {
  color-scheme: light dark;
  --paper: #fdfdfc; --panel: #f3f4f5; --rule: #e2e4e7; --ink: #1b1f24; --soft: #5c6570; --grey: #959da7;
  --blue: #0072b2; --orange: #d55e00; --green: #009e73; --pink: #cc79a7; --amber: #e69f00; --sky: #56b4e9;
  --colour: var(--blue);
}
@media screen and (prefers-color-scheme: dark) {
  :root {
    --paper: #14171b; --panel: #1d2127; --rule: #2d333b; --ink: #e6e9ed; --soft: #9ba5b0; --grey: #6c7682;
    --blue: #56b4e9; --orange: #f08a3c; --green: #2cc49b; --pink: #dd93bc; --amber: #f0e442; --sky: #3b82c4;
  }
}
.series-1 { --colour: var(--blue); } .series-2 { --colour: var(--orange); }
.series-3 { --colour: var(--green); } .series-4 { --colour: var(--pink); }
.series-5 { --colour: var(--amber); } .series-6 { --colour: var(--sky); }
.faint { --colour: var(--rule); } .plain, .guide { --colour: var(--grey); } .goal, .actual { --colour: var(--ink); }

/* Text */
* { box-sizing: border-box; margin: 0; padding: 0; }
body {
  background: var(--paper); color: var(--ink); overflow-wrap: anywhere; print-color-adjust: exact;
  font: 16px/1.55 system-ui, -apple-system, "Segoe UI", Roboto, Helvetica, Arial, sans-serif;
}
main { max-width: 980px; margin: 0 auto; padding: 56px 32px 72px; }
h1 { font-size: 1.9rem; line-height: 1.22; font-weight: 650; letter-spacing: -0.02em; margin-bottom: 14px; }
h1, .lead { text-wrap: balance; }
h2 { font-size: 1.2rem; font-weight: 650; letter-spacing: -0.01em; margin-bottom: 18px; }
h3 { font-size: 0.92rem; font-weight: 650; margin-bottom: 4px; }
section { margin-top: 56px; }
small { display: block; font-size: 0.78rem; font-weight: 400; line-height: 1.35; color: var(--soft); }
code, pre { font: 0.82rem/1.6 ui-monospace, SFMono-Regular, Menlo, Consolas, monospace; }
.flag { font-size: 0.92em; white-space: nowrap; }
code .flag { font-size: inherit; }
.introduction { margin: -12px 0 20px; max-width: 46rem; font-size: 0.92rem; color: var(--soft); }
.detail { max-width: 46rem; margin-top: 10px; font-size: 0.92rem; color: var(--soft); }
table + .detail, figure + .detail { margin-top: 28px; }
.number { text-align: right; white-space: nowrap; font-variant-numeric: tabular-nums; }

/* Summary */
header > p { max-width: 54rem; margin-bottom: 6px; color: var(--soft); }
header .subject { display: flex; flex-wrap: wrap; gap: 0 14px; margin-bottom: 22px; font-size: 0.88rem; }
.subject b { color: var(--blue); font-weight: 650; }
header .lead { margin-bottom: 12px; font-size: 1.15rem; color: var(--ink); }
header .warning {
  max-width: none; margin-bottom: 24px; padding: 14px 18px; border-left: 4px solid var(--orange);
  background: var(--panel); color: var(--ink); font-size: 1.05rem;
}
header .warning + .warning { margin-top: -24px; padding-top: 0; }
.key-figures { display: flex; flex-wrap: wrap; gap: 12px; margin-top: 28px; }
.key-figures div { flex: 1 1 140px; padding: 14px 18px; border-radius: 10px; background: var(--panel); }
.key-figures dt, .key-figures dd { font-size: 0.8rem; color: var(--soft); }
.key-figures .value { font-size: 1.6rem; line-height: 1.35; font-weight: 650; color: var(--ink); }
.key-figures div:first-child .value { color: var(--blue); }
.key-figures div:first-child { flex-basis: 200px; }
.cautions { margin-top: 24px; list-style: none; }
.cautions li { margin-top: 10px; padding: 2px 0 2px 16px; border-left: 4px solid var(--orange); }

/* Charts */
.figures {
  display: grid; grid-template-columns: repeat(auto-fit, minmax(min(280px, 100%), 1fr)); gap: 36px 32px;
}
figure { min-width: 0; }
section > figure + figure, section > figure + .figures { margin-top: 36px; }
.figures.small { grid-template-columns: repeat(auto-fill, minmax(min(280px, 100%), 1fr)); margin-top: 24px; }
figcaption, .x-title, .y-title, .legend { font-size: 0.78rem; line-height: 1.45; color: var(--soft); }
figcaption { margin-top: 8px; }
.y-title { margin-bottom: 8px; }
.x-title { margin-top: 26px; text-align: center; }
.plot > svg, .range svg { display: block; width: 100%; overflow: visible; }
text { font-size: 11px; fill: var(--soft); font-variant-numeric: tabular-nums; }
.below { text-anchor: middle; } .beside { text-anchor: end; }
.grid { stroke: var(--rule); shape-rendering: crispEdges; }
path { vector-effect: non-scaling-stroke; }
.line { fill: none; stroke: var(--colour); stroke-width: 2; stroke-linejoin: round; }
.line.thin { stroke-width: 1.25; }
.line.fit { stroke-width: 3; }
.line.dashed { stroke-dasharray: 6 4; }
.line.guide { stroke-width: 1; }
.line.goal { stroke-width: 1.5; stroke-dasharray: 1.5 4; }
.band { fill: var(--colour); opacity: 0.12; }
.box { fill: var(--colour); shape-rendering: crispEdges; }
.tile { stroke: var(--paper); }
circle { fill: var(--colour); stroke: transparent; stroke-width: 8; }
circle.hollow { fill: var(--paper); stroke: var(--colour); stroke-width: 1.5; }
circle.pick { r: 5px; fill: var(--paper); stroke: var(--ink); stroke-width: 2; }
circle.speck { r: 2.2px; fill-opacity: 0.5; stroke-width: 3; }
circle.unseen { fill-opacity: 0; }
.plot circle:hover { r: 5px; fill-opacity: 1; }
.legend { display: flex; flex-wrap: wrap; gap: 2px 18px; margin-top: 8px; list-style: none; color: var(--ink); }
.legend i {
  display: inline-block; width: 20px; margin-right: 7px; vertical-align: middle;
  border-top: 2px solid var(--colour);
}
.legend .dashed { border-top-style: dashed; } .legend .goal { border-top-style: dotted; }
.legend .swatch { width: 11px; height: 11px; border: 0; border-radius: 2px; background: var(--colour); }
.legend .pale { opacity: 0.12; }

/* Tables */
table { width: 100%; border-collapse: collapse; font-size: 0.9rem; }
th { text-align: left; font-weight: 400; }
.scores tr {
  display: grid; grid-template-columns: minmax(0, 7fr) minmax(240px, 9fr) 5.5rem minmax(0, 6fr);
  gap: 0 16px; align-items: center; padding: 0 12px; --colour: var(--grey);
}
.scores thead tr { padding-bottom: 6px; font-size: 0.78rem; color: var(--soft); }
.scores thead .range { text-align: center; }
.scores thead .number { white-space: normal; }
.scores tbody tr { min-height: 46px; border-top: 1px solid var(--rule); }
.scores tbody th { padding: 5px 0; line-height: 1.35; }
.scores .range { position: relative; align-self: stretch; margin: 0 12px; }
.scores .range svg { position: absolute; height: 100%; }
.scores tfoot tr { height: 26px; border-top: 1px solid var(--rule); }
.scores tfoot .range svg { height: 1px; }
.scores td.verdict { font-size: 0.82rem; color: var(--soft); }
.scores .winner, .scores .tied { --colour: var(--blue); }
.scores .winner { background: var(--panel); }
.winner th, .winner .number, .scores .winner .verdict { font-weight: 650; color: var(--ink); }
@media (min-width: 701px) {
  .segments tr { grid-template-columns: minmax(0, 6fr) minmax(240px, 8fr) 5.5rem minmax(0, 8fr); }
}
.segments tbody tr { min-height: 34px; --colour: var(--blue); }
.segments tbody th { display: flex; justify-content: space-between; align-items: baseline; gap: 12px; }
.segments small { white-space: nowrap; }
.segments .verdict > * { display: inline-block; margin-right: 6px; }
.segments tbody .weak { background: var(--panel); --colour: var(--orange); }
.segments .verdict b { color: var(--orange); font-weight: 650; }
.thresholds th, .thresholds td { padding: 4px 8px; }
.thresholds thead { font-size: 0.78rem; color: var(--soft); }
.thresholds thead th { white-space: nowrap; }
.thresholds tbody tr { border-top: 1px solid var(--rule); }
.thresholds small { display: inline; white-space: nowrap; }
.thresholds .current { background: var(--panel); }
.thresholds .current > * { font-weight: 650; }
.levels { font-size: 0.8rem; }
.levels th { width: 42%; padding: 2px 12px 2px 0; line-height: 1.25; }
.levels svg { display: block; width: 100%; height: 22px; overflow: visible; }
.levels .number { width: 1%; padding-left: 12px; color: var(--soft); }
.interval { stroke: var(--colour); stroke-width: 3; stroke-linecap: round; opacity: 0.45; }
.reference { stroke: var(--grey); stroke-dasharray: 2 3; }
.bars th { width: 24%; padding: 3px 12px 3px 0; line-height: 1.3; }
.figures .bars th { width: 45%; }
.bars .bar div { min-width: 2px; height: 12px; border-radius: 0 3px 3px 0; background: var(--blue); }
.bars .number { width: 1%; padding-left: 12px; font-size: 0.82rem; color: var(--soft); }
.confusion { table-layout: fixed; height: 246px; border-collapse: separate; border-spacing: 2px; }
.confusion th { padding: 2px 4px; font-size: 0.75rem; line-height: 1.25; text-align: right; }
.confusion tr > :first-child { width: var(--names); }
.confusion thead th { height: 1px; padding: 2px 0; font-size: 0.68rem; text-align: center; vertical-align: bottom; }
.confusion tbody td {
  border-radius: 4px; text-align: center; line-height: 1.3; font-size: 0.85rem;
  background: color-mix(in srgb, var(--colour) calc(100% * var(--shade, 0)), var(--panel));
}
.confusion small { color: inherit; font-size: 0.72rem; }
.dense { border-spacing: 1px; }
.dense th {  padding: 0 4px 0 0; font-size: 10px; line-height: 1.2; }
.dense tbody td { border-radius: 1px; }

/* Findings and provenance */
details { margin-top: 24px; }
summary { cursor: pointer; font-size: 0.92rem; color: var(--blue); }
pre { margin-top: 10px; padding: 14px 18px; border-radius: 10px; background: var(--panel); overflow-x: auto; }
pre span { display: block; }
.findings { list-style: none; font-size: 0.92rem; }
.findings li { margin-bottom: 10px; padding: 1px 0 1px 14px; border-left: 3px solid var(--rule); }
.findings .warning { border-color: var(--orange); }
.provenance { display: grid; grid-template-columns: 6rem minmax(0, 1fr); gap: 6px 12px; font-size: 0.88rem; }
.provenance dt { color: var(--soft); }

@media (max-width: 700px) {
  main { padding: 28px 16px 48px; }
  h1 { font-size: 1.45rem; }
  section { margin-top: 44px; }
  .key-figures div { padding: 12px 14px; }
  .key-figures .value { font-size: 1.3rem; }
  .scores tr { grid-template-columns: minmax(0, 1fr) auto 7rem; gap: 0 12px; padding: 0 8px; }
  .scores .range { grid-area: 2 / 1 / 3 / -1; height: 22px; }
  .scores thead .range { display: none; }
  .scores tfoot .range { grid-row: 1; }
  .thresholds th, .thresholds td { padding: 4px; }
  .bars th { width: 50%; }
  .provenance { display: block; }
  .provenance dd { margin-bottom: 10px; }
}
@media print {
  :root { --paper: #fff; }
  main { padding: 0; }
  figure, tr, .key-figures { break-inside: avoid; }
  h2, .introduction { break-after: avoid; }
  details:not([open]) { display: none; }
}
)css";

}  // namespace foldwise::html

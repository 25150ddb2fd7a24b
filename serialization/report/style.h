#pragma once

namespace lamina {

// NOLINTNEXTLINE(*-avoid-c-arrays): Markup takes only literals. The braces are doubled for it.
inline constexpr char report_style[] = R"(
:root {{ color-scheme: light dark; --ink: #1c2330; --faint: #616c7d; --rule: #e1e5ec; --card: #fff; --page: #f5f6f9;
  --first: #2563c9; --second: #dd6b14; --hit: 37 99 201; --miss: 214 58 48 }}
@media (prefers-color-scheme: dark) {{ :root {{ --ink: #e5e9f0; --faint: #9aa5b5; --rule: #323a48; --card: #1c222c;
  --page: #12161d; --first: #6ba1f5; --second: #f5a05a }} }}
body {{ font: 15px/1.45 system-ui, sans-serif; color: var(--ink); background: var(--page); max-width: 1040px;
  margin: 0 auto; padding: 24px 16px 48px }}
h1 {{ font-size: 26px; margin: 0; overflow-wrap: anywhere }}
h2 {{ font-size: 19px; margin: 32px 0 10px; overflow-wrap: anywhere }}
p {{ color: var(--faint); margin: 4px 0 12px }}
.cards, .tiles, .gallery {{ display: grid; gap: 12px; margin-bottom: 12px }}
.cards {{ grid-template-columns: repeat(auto-fill, minmax(min(420px, 100%), 1fr)) }}
.tiles {{ grid-template-columns: repeat(auto-fill, minmax(150px, 1fr)) }}
.gallery {{ grid-template-columns: repeat(auto-fill, minmax(112px, 1fr)); margin: 0; font-size: 12px }}
figure, .tiles div {{ background: var(--card); border: 1px solid var(--rule); border-radius: 8px; margin: 0;
  padding: 12px 14px; overflow-x: auto }}
.wide {{ grid-column: 1 / -1 }}
figcaption {{ margin-bottom: 8px; overflow-wrap: anywhere }}
figcaption span, .tiles span, .gallery span {{ color: var(--faint); font-size: 13px }}
figcaption span {{ margin-left: 14px; white-space: nowrap }}
figcaption i {{ display: inline-block; width: 14px; margin: 0 5px 3px 0; border-top: 3px solid }}
figcaption i.mark {{ border-top: 2px dashed }}
.tiles b {{ display: block; font-size: 22px }}
.tiles span, .gallery div {{ overflow-wrap: anywhere }}
.gallery span {{ font-size: 12px }}
.gallery img {{ display: block; width: 100%; image-rendering: pixelated; border-radius: 4px; margin-bottom: 4px }}
svg {{ display: block; width: 100% }}
svg text {{ fill: var(--faint); font-size: 12px }}
svg path {{ fill: none; stroke: currentColor; stroke-linecap: round; stroke-linejoin: round }}
.grid {{ color: var(--rule) }}
.mark {{ color: var(--faint); stroke-dasharray: 4 5 }}
.line {{ stroke-width: 2 }}
.dots {{ stroke-width: 5; stroke-opacity: .6 }}
.series0 {{ color: var(--first) }}
.series1 {{ color: var(--second) }}
table {{ border-collapse: collapse; width: 100%; font-size: 14px; font-variant-numeric: tabular-nums }}
th, td {{ padding: 4px 8px; text-align: right; white-space: nowrap; border-top: 1px solid var(--rule) }}
th {{ color: var(--faint); font-weight: 500; border-top: 0 }}
.text {{ text-align: left; white-space: normal; overflow-wrap: break-word; max-width: 24em }}
.matrix {{ width: auto; margin: auto }}
.matrix td {{ text-align: center; border: 1px solid var(--rule); min-width: 2em; height: 1.7em; padding: 4px }}
.matrix th div {{ max-inline-size: 11em; overflow: hidden; text-overflow: ellipsis; white-space: nowrap }}
.matrix thead th {{ vertical-align: bottom; padding: 6px 4px }}
.matrix thead div {{ writing-mode: vertical-rl; rotate: 180deg; margin: auto; text-align: left }}
)";

}  // namespace lamina

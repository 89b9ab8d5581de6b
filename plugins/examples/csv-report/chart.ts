// @ts-types="@types/d3-scale"
import { scaleLinear } from "d3-scale";

interface BarChart {
  title: string;
  caption: string;
  bars: { label: string; value: number }[];
}

const WIDTH = 860;
const PLOT_LEFT = 240;
const PLOT_RIGHT = 710;
const PLOT_TOP = 64;
const ROW_HEIGHT = 28;

/** Escapes markup, and replaces the characters that XML forbids. */
const escapeXml = (text: string) =>
  text.toWellFormed().replace(/[\p{Cc}\ufffe\uffff]+/gu, " ")
    .replace(/[<>&"]/g, (character) => `&#${character.charCodeAt(0)};`);

/** A CJK character or an emoji counts twice toward `maxWidth`. */
function truncateText(text: string, maxWidth: number): string {
  let width = 0;
  for (const { segment, index } of new Intl.Segmenter().segment(text)) {
    width += segment.codePointAt(0)! >= 0x2e80 ? 2 : 1;
    if (width > maxWidth) return `${text.slice(0, index)}…`;
  }
  return text;
}

const renderText = (x: number, y: number, attributes: string, text: string) =>
  `<text x="${x}" y="${y}" ${attributes}>${escapeXml(text)}</text>`;

/** Returns an SVG document with one horizontal bar for each of `bars`. */
export function renderBarChart({ title, caption, bars }: BarChart): string {
  const values = bars.map(({ value }) => value);
  const minimum = Math.min(0, ...values);
  const maximum = Math.max(0, ...values);
  const scale = scaleLinear([minimum, minimum === maximum ? 1 : maximum], [PLOT_LEFT, PLOT_RIGHT]).nice(5);
  const plotBottom = PLOT_TOP + bars.length * ROW_HEIGHT;
  const height = plotBottom + 40;
  const tickFormat = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 3 });
  const valueFormat = new Intl.NumberFormat("en-US", {
    maximumFractionDigits: 2,
    maximumSignificantDigits: 3,
    roundingPriority: "morePrecision",
  });

  const ticks = scale.ticks(5).flatMap((tick) => [
    `<path d="M${scale(tick)} ${PLOT_TOP}V${plotBottom}" stroke="${tick === 0 ? "#666" : "#ddd"}"/>`,
    renderText(scale(tick), plotBottom + 20, 'text-anchor="middle" fill="#555"', tickFormat.format(tick)),
  ]);
  const rows = bars.flatMap(({ label, value }, index) => {
    const top = PLOT_TOP + index * ROW_HEIGHT;
    const [left, right] = [scale(Math.min(0, value)), scale(Math.max(0, value))];
    return [
      renderText(PLOT_LEFT - 10, top + 18, 'text-anchor="end"', truncateText(label || "(blank)", 28)),
      `<rect x="${left}" y="${top + 4}" width="${right - left}" height="20" fill="#2f6f9f"/>`,
      renderText(WIDTH - 20, top + 18, 'text-anchor="end"', valueFormat.format(value)),
    ];
  });
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${height}" ` +
    `viewBox="0 0 ${WIDTH} ${height}" role="img" font-family="sans-serif" font-size="13">`,
    `<title>${escapeXml(title)}</title>`,
    '<rect width="100%" height="100%" fill="#fff"/>',
    renderText(20, 30, 'font-size="17" font-weight="bold"', truncateText(title, 75)),
    renderText(20, 50, 'fill="#555"', caption),
    ...ticks,
    ...rows,
    "</svg>",
  ].join("\n");
}

// Draws rows of frames on a canvas. The work follows the pixels on show, not the number of frames.

import { find } from "./dom.js";
import { firstAfter } from "./frames.js";
import { Strips } from "./strips.js";

/**
 * @typedef {import("./frames.js").Frame} Frame
 * @typedef {[from: number, to: number]} Range
 * @typedef {import("./frames.js").Spot} Spot
 * @typedef {{
 *   names: (frame: Frame) => [whole: string, short: string],
 *   paint: (frame: Frame) => import("./colours.js").Paint,
 *   tickBase: number,
 *   tickLabel: (value: number) => string,
 *   onChoose: () => void,
 *   onHover: (frame: Frame | undefined, event: MouseEvent) => void,
 *   onZoom: (range: Range, isStep: boolean) => void,
 * }} Style
 */

const ROW = 20;
const RULER = 22;
/** In pixels. A narrower frame has no name on it. */
const LEAST_NAMED_WIDTH = 28;
const LEAST_TICK_DISTANCE = 110;
/** Up to this many marked frames are drawn even where they are narrower than a pixel. */
const MAX_PINNED = 2000;

export class Flame {
  /** @type {import("./frames.js").Layout} */
  layout = { rows: [], extent: 1, nodes: [] };
  /** @type {Range} */
  range = [0, 1];
  /** @type {Spot | undefined} */
  chosen;
  /** @type {Spot[]} */
  marked = [];
  #isDue = false;
  #strips = new Strips();
  /** @type {Map<string, number>} */
  #textWidths = new Map();

  /** @param {HTMLElement} scroller @param {Style} style */
  constructor(scroller, style) {
    this.scroller = scroller;
    this.style = style;
    this.canvas = find("canvas", HTMLCanvasElement, scroller);
    new ResizeObserver(() => this.redraw()).observe(scroller);
    scroller.addEventListener("scroll", () => this.redraw());
    scroller.addEventListener("keydown", (event) => this.#onKey(event));
    this.#followPointer();
  }

  /** @param {import("./frames.js").Layout} layout @param {Range} range */
  show(layout, range) {
    if (layout !== this.layout) this.chosen = undefined;
    this.layout = layout;
    find("div", HTMLElement, this.scroller).style.height =
      `${RULER + ROW * Math.max(layout.rows.length, 6) + 4}px`;
    this.#setRange(range);
  }

  /** Brings a frame into view, and tells of it. @param {Spot} spot */
  choose(spot) {
    this.chosen = spot;
    const { scrollTop, clientHeight } = this.scroller;
    const top = ROW * spot.row;
    if (top < scrollTop || top + RULER + ROW > scrollTop + clientHeight)
      this.scroller.scrollTop = top - clientHeight / 2;
    this.style.onChoose();
    this.redraw();
  }

  redraw() {
    if (this.#isDue) return;
    this.#isDue = true;
    requestAnimationFrame(() => {
      this.#isDue = false;
      this.#draw();
    });
  }

  /** @param {Range} range */
  #setRange([from, to]) {
    const width = Math.min(this.layout.extent, Math.max(to - from, this.layout.extent / 1e9));
    const start = Math.max(0, Math.min(from, this.layout.extent - width));
    this.range = [start, start + width];
    this.redraw();
  }

  #draw() {
    const { clientWidth: width, clientHeight: height, scrollTop } = this.scroller;
    const context = this.canvas.getContext("2d");
    if (!context || width === 0) return;
    const size = {
      width: Math.round(width * devicePixelRatio),
      height: Math.round(height * devicePixelRatio),
    };
    if (size.width !== this.canvas.width || size.height !== this.canvas.height)
      Object.assign(this.canvas, size);
    context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    const { color, backgroundColor, fontFamily } = getComputedStyle(this.scroller);
    Object.assign(context, {
      font: `12px ${fontFamily}`,
      textBaseline: "middle",
      fillStyle: backgroundColor,
    });
    context.fillRect(0, 0, width, height);

    const scale = width / (this.range[1] - this.range[0]);
    const topOf = (/** @type {number} */ row) => RULER + ROW * row - scrollTop;
    const first = Math.floor(scrollTop / ROW);
    const rows = this.layout.rows.slice(first, first + Math.ceil(height / ROW));
    this.#strips.clear(width, rows.length);
    const nameable = rows.map(({ frames }, offset) => this.#fillStrip(offset, frames, scale));
    this.#strips.drawOn(context, (offset) => topOf(first + offset), ROW - 1);
    for (const [offset, { heading }] of rows.entries()) {
      const middle = topOf(first + offset) + ROW / 2;
      context.fillStyle = color;
      if (heading) context.fillText(heading, 4, middle);
      for (const frame of nameable[offset]) {
        const [left, length] = this.#pixelsOf(frame, scale);
        context.fillStyle = this.style.paint(frame).text;
        context.fillText(this.#nameThatFits(context, frame, length - 9), left + 4, middle, length - 7);
      }
    }
    for (const { row, frame } of this.marked.slice(0, MAX_PINNED)) {
      if ((frame.end - frame.start) * scale >= 2) continue;
      context.fillStyle = this.style.paint(frame).fill;
      context.fillRect(Math.floor((frame.start - this.range[0]) * scale), topOf(row), 2, ROW - 1);
    }
    if (this.chosen) {
      const [left, length] = this.#pixelsOf(this.chosen.frame, scale);
      Object.assign(context, { strokeStyle: color, lineWidth: 1.5 });
      if (length > 0) context.strokeRect(left + 0.75, topOf(this.chosen.row) + 0.75, length - 2, ROW - 2.5);
    }
    context.fillStyle = backgroundColor;
    context.fillRect(0, 0, width, RULER);
    context.fillStyle = color;
    this.#drawRuler(context, scale);
  }

  /**
   * The left edge and the width of the part that is on show.
   * @param {Frame} frame @param {number} scale
   */
  #pixelsOf({ start, end }, scale) {
    const [from, to] = this.range;
    const left = Math.round((Math.max(start, from) - from) * scale);
    return [left, Math.round((Math.min(end, to) - from) * scale) - left];
  }

  /**
   * Returns the frames that are wide enough for a name.
   * @param {number} strip @param {Frame[]} frames @param {number} scale
   */
  #fillStrip(strip, frames, scale) {
    const [from, to] = this.range;
    const nameable = [];
    for (let index = firstAfter(frames, from); index < frames.length && frames[index].start < to; ) {
      const frame = frames[index];
      const [left, exactLength] = this.#pixelsOf(frame, scale);
      // A thin frame also stands for the others in its two pixels.
      const length = Math.max(2, exactLength);
      this.#strips.fill(strip, left, length > 3 ? length - 1 : length, this.style.paint(frame).fill);
      if (length >= LEAST_NAMED_WIDTH) nameable.push(frame);
      index = firstAfter(frames, from + (left + length + 0.5) / scale, index + 1);
    }
    return nameable;
  }

  /** @param {CanvasRenderingContext2D} context @param {Frame} frame @param {number} room */
  #nameThatFits(context, frame, room) {
    const widthOfText = (/** @type {string} */ text) => {
      if (!this.#textWidths.has(text)) this.#textWidths.set(text, context.measureText(text).width);
      return this.#textWidths.get(text) ?? 0;
    };
    const [whole, short] = this.style.names(frame);
    if (widthOfText(whole) <= room) return whole;
    const fitting = Math.floor((short.length * room) / widthOfText(short));
    return fitting >= short.length ? short : `${short.slice(0, Math.max(1, fitting - 1))}…`;
  }

  /** @param {CanvasRenderingContext2D} context @param {number} scale */
  #drawRuler(context, scale) {
    const [from, to] = this.range;
    const { tickBase } = this.style;
    // Ticks are round in the unit that the ruler ends in, such as MiB.
    const unit = tickBase ** Math.floor(Math.log(to) / Math.log(tickBase));
    const step = unit * 10 ** Math.ceil(Math.log10(LEAST_TICK_DISTANCE / scale / unit));
    const tick = [step / 5, step / 2].find((finer) => finer * scale >= LEAST_TICK_DISTANCE) ?? step;
    context.globalAlpha = 0.65;
    for (let count = Math.ceil(from / tick); count * tick < to - LEAST_TICK_DISTANCE / 3 / scale; count++) {
      const x = (count * tick - from) * scale;
      context.fillRect(x, 5, 1, RULER - 8);
      context.fillText(this.style.tickLabel(count * tick), x + 4, RULER / 2);
    }
    context.globalAlpha = 1;
  }

  /** @param {MouseEvent} event */
  #positionAt({ offsetX }) {
    return this.range[0] + ((this.range[1] - this.range[0]) * offsetX) / this.canvas.clientWidth;
  }

  /** @param {number} row @param {number} position @returns {Spot | undefined} */
  #spotAt(row, position) {
    const frames = this.layout.rows[row]?.frames ?? [];
    const frame = frames[firstAfter(frames, position)];
    return frame && frame.start <= position ? { row, frame } : undefined;
  }

  #followPointer() {
    /** @param {MouseEvent} event */
    const under = (event) => {
      const row = Math.floor((event.offsetY + this.scroller.scrollTop - RULER) / ROW);
      return event.offsetY < RULER ? undefined : this.#spotAt(row, this.#positionAt(event));
    };
    /** @type {{x: number, position: number, hasMoved: boolean} | undefined} */
    let grip;
    this.canvas.addEventListener("pointerdown", (event) => {
      if (event.button !== 0) return;
      grip = { x: event.offsetX, position: this.#positionAt(event), hasMoved: false };
      this.canvas.setPointerCapture(event.pointerId);
    });
    this.canvas.addEventListener("pointermove", (event) => {
      if (grip && (grip.hasMoved || Math.abs(event.offsetX - grip.x) > 4)) {
        grip.hasMoved = true;
        const shift = grip.position - this.#positionAt(event);
        this.#setRange([this.range[0] + shift, this.range[1] + shift]);
      }
      this.style.onHover(grip?.hasMoved ? undefined : under(event)?.frame, event);
    });
    this.canvas.addEventListener("pointerup", (event) => {
      const spot = under(event);
      if (grip?.hasMoved) this.style.onZoom(this.range, false);
      else if (grip && spot) this.#zoomTo(spot);
    });
    this.canvas.addEventListener("lostpointercapture", () => (grip = undefined));
    this.canvas.addEventListener("pointerleave", (event) => this.style.onHover(undefined, event));
    this.canvas.addEventListener(
      "wheel",
      (event) => {
        if (!event.ctrlKey && !event.metaKey) return;
        event.preventDefault();
        this.#scale(1.004 ** event.deltaY, this.#positionAt(event));
      },
      { passive: false },
    );
  }

  /** @param {number} factor @param {number} centre It stays where it is. */
  #scale(factor, centre) {
    const [from, to] = this.range;
    this.#setRange([centre + (from - centre) * factor, centre + (to - centre) * factor]);
    this.style.onZoom(this.range, false);
  }

  /** @param {Spot} spot */
  #zoomTo(spot) {
    this.choose(spot);
    this.style.onZoom([spot.frame.start, spot.frame.end], true);
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const top = this.layout.rows.findIndex((row) => row.frames.length > 0);
    if (top < 0 || event.altKey || event.ctrlKey || event.metaKey) return;
    const spot = this.chosen ?? { row: top, frame: this.layout.rows[top].frames[0] };
    const { row, frame } = spot;
    /** @param {number} rows @param {number} along */
    const move = (rows, along) => {
      const frames = this.layout.rows[row + rows]?.frames ?? [];
      const next = frames[firstAfter(frames, frame.start) + along];
      this.choose(
        this.chosen && next && (rows === 0 || next.start < frame.end)
          ? { row: row + rows, frame: next }
          : spot,
      );
      const { start, end } = this.chosen?.frame ?? frame;
      if (end <= this.range[0] || start >= this.range[1])
        this.style.onZoom([start, start + this.range[1] - this.range[0]], false);
    };
    const action = {
      ArrowUp: () => move(-1, 0),
      ArrowDown: () => move(1, 0),
      ArrowLeft: () => move(0, -1),
      ArrowRight: () => move(0, 1),
      Enter: () => this.#zoomTo(spot),
      "+": () => this.#scale(0.5, (frame.start + frame.end) / 2),
      "-": () => this.#scale(2, (frame.start + frame.end) / 2),
      Escape: () => this.style.onZoom([0, this.layout.extent], true),
    }[event.key];
    if (!action) return;
    event.preventDefault();
    action();
  }
}

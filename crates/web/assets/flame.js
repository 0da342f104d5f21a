// Draws rows of frames on a canvas. The work follows the pixels on show, not the number of frames.

import { find } from "./dom.js";
import { firstAfter } from "./frames.js";

/**
 * @typedef {import("./frames.js").Frame} Frame
 * @typedef {[from: number, to: number]} Range
 * @typedef {{row: number, frame: Frame}} Spot
 * @typedef {{
 *   label: (frame: Frame) => string,
 *   colours: (frame: Frame) => [fill: string, text: string],
 *   position: (value: number) => string,
 *   onPoint: (frame: Frame) => void,
 *   onZoom: (range: Range, isStep: boolean) => void,
 * }} Style
 */

const ROW = 20;
const RULER = 22;

export class Flame {
  /** @type {import("./frames.js").Layout} */
  layout = { rows: [], extent: 1 };
  /** @type {Range} */
  range = [0, 1];
  /** @type {Spot | undefined} */
  chosen;
  #isDue = false;

  /** @param {HTMLElement} scroller @param {Style} style */
  constructor(scroller, style) {
    this.scroller = scroller;
    this.style = style;
    this.canvas = find("canvas", HTMLCanvasElement, scroller);
    new ResizeObserver(() => this.redraw()).observe(scroller);
    scroller.addEventListener("scroll", () => this.redraw());
    scroller.addEventListener("keydown", (event) => this.#onKey(event));
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.redraw());
    this.#followPointer();
  }

  /** @param {import("./frames.js").Layout} layout @param {Range} range */
  show(layout, range) {
    if (layout !== this.layout) this.chosen = undefined;
    this.layout = layout;
    find("div", HTMLElement, this.scroller).style.height =
      `${RULER + ROW * Math.max(layout.rows.length, 8) + 4}px`;
    this.#setRange(range);
  }

  /** Brings a frame into view, and tells of it. @param {Spot} spot */
  choose(spot) {
    this.chosen = spot;
    const { scrollTop, clientHeight } = this.scroller;
    const top = ROW * spot.row;
    if (top < scrollTop || top + RULER + ROW > scrollTop + clientHeight)
      this.scroller.scrollTop = top - clientHeight / 2;
    this.style.onPoint(spot.frame);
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
    const width = Math.min(this.layout.extent, Math.max(to - from, 1));
    const start = Math.max(0, Math.min(from, this.layout.extent - width));
    this.range = [start, start + width];
    this.redraw();
  }

  #draw() {
    const { clientWidth: width, clientHeight: height, scrollTop } = this.scroller;
    const context = this.canvas.getContext("2d");
    if (!context || width === 0) return;
    Object.assign(this.canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    context.scale(devicePixelRatio, devicePixelRatio);
    const { color, fontFamily } = getComputedStyle(this.scroller);
    Object.assign(context, { font: `12px ${fontFamily}`, textBaseline: "middle", strokeStyle: color });
    const [from, to] = this.range;
    const scale = width / (to - from);
    const first = Math.floor(scrollTop / ROW);
    this.layout.rows.slice(first, first + Math.ceil(height / ROW)).forEach(({ frames, heading }, offset) => {
      const y = RULER + ROW * (first + offset) - scrollTop;
      context.fillStyle = color;
      if (heading) context.fillText(heading, 4, y + ROW / 2);
      for (let index = firstAfter(frames, from); index < frames.length && frames[index].start < to; ) {
        const frame = frames[index];
        const left = Math.max(0, (frame.start - from) * scale);
        const length = Math.max(1, Math.min(width, (frame.end - from) * scale) - left);
        this.#drawFrame(context, frame, left, y, length);
        index = firstAfter(frames, from + (left + length) / scale, index + 1);
      }
    });
    context.clearRect(0, 0, width, RULER);
    context.fillStyle = color;
    context.globalAlpha = 0.7;
    const step = 10 ** Math.ceil(Math.log10(110 / scale));
    const tick = [step / 5, step / 2].find((finer) => finer * scale >= 110) ?? step;
    for (let value = Math.ceil(from / tick) * tick; value < to; value += tick) {
      context.fillRect((value - from) * scale, 5, 1, RULER - 8);
      context.fillText(this.style.position(value), (value - from) * scale + 4, RULER / 2);
    }
  }

  /** @param {CanvasRenderingContext2D} context @param {Frame} frame @param {number} x @param {number} y @param {number} width */
  #drawFrame(context, frame, x, y, width) {
    const [fill, text] = this.style.colours(frame);
    context.fillStyle = fill;
    context.fillRect(x, y, width > 3 ? width - 1 : width, ROW - 1);
    if (frame === this.chosen?.frame) context.strokeRect(x + 0.5, y + 0.5, width - 1, ROW - 2);
    if (width < 28) return;
    const whole = this.style.label(frame).slice(0, 300);
    const label = context.measureText(whole).width > width - 10 ? whole.replace(/^.*\.(?=\w+$)/, "") : whole;
    const fitting = Math.floor((label.length * (width - 10)) / context.measureText(label).width);
    context.fillStyle = text;
    context.fillText(
      fitting >= label.length ? label : `${label.slice(0, Math.max(1, fitting - 1))}…`,
      x + 4,
      y + ROW / 2,
      width - 8,
    );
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
    const under = (event) =>
      this.#spotAt(
        Math.floor((event.offsetY + this.scroller.scrollTop - RULER) / ROW),
        this.#positionAt(event),
      );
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
      } else {
        const spot = under(event);
        if (spot) this.style.onPoint(spot.frame);
      }
    });
    this.canvas.addEventListener("pointerup", (event) => {
      const spot = under(event);
      if (grip?.hasMoved) this.style.onZoom(this.range, false);
      else if (grip && spot) this.#zoomTo(spot);
    });
    this.canvas.addEventListener("lostpointercapture", () => (grip = undefined));
    this.canvas.addEventListener("pointerleave", () => this.chosen && this.style.onPoint(this.chosen.frame));
    this.canvas.addEventListener(
      "wheel",
      (event) => {
        if (!event.ctrlKey && !event.metaKey) return;
        event.preventDefault();
        const [centre, factor] = [this.#positionAt(event), 1.004 ** event.deltaY];
        this.#setRange([
          centre + (this.range[0] - centre) * factor,
          centre + (this.range[1] - centre) * factor,
        ]);
        this.style.onZoom(this.range, false);
      },
      { passive: false },
    );
  }

  /** @param {Spot} spot */
  #zoomTo(spot) {
    this.choose(spot);
    this.style.onZoom([spot.frame.start, spot.frame.end], true);
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const top = this.layout.rows.findIndex((row) => row.frames.length > 0);
    if (top < 0 || event.altKey) return;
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
      Escape: () => this.style.onZoom([0, this.layout.extent], true),
    }[event.key];
    if (!action) return;
    event.preventDefault();
    action();
  }
}

// Fills rows of rectangles. A canvas takes too long for tens of thousands of them, so each row is written as a
// strip that is one pixel high, and then stretched.

export class Strips {
  #canvas = new OffscreenCanvas(1, 1);
  #image = new ImageData(1, 1);
  #pixels = new Uint32Array(1);
  #probe = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  /** @type {Map<string, number>} */
  #pixelsByColour = new Map();

  /** Starts a transparent picture. @param {number} width @param {number} rows */
  clear(width, rows) {
    const height = Math.max(1, rows);
    if (width !== this.#image.width || height !== this.#image.height) {
      Object.assign(this.#canvas, { width, height });
      this.#image = new ImageData(width, height);
    }
    this.#pixels = new Uint32Array(this.#image.data.buffer).fill(0);
  }

  /** @param {number} row @param {number} left @param {number} length @param {string} colour In CSS. */
  fill(row, left, length, colour) {
    const { width } = this.#image;
    this.#pixels.fill(
      this.#pixelOf(colour),
      row * width + left,
      row * width + Math.min(width, left + length),
    );
  }

  /** @param {CanvasRenderingContext2D} context @param {(row: number) => number} topOf @param {number} rowHeight */
  drawOn(context, topOf, rowHeight) {
    const { width, height } = this.#image;
    this.#canvas.getContext("2d")?.putImageData(this.#image, 0, 0);
    context.imageSmoothingEnabled = false;
    for (let row = 0; row < height; row++)
      context.drawImage(this.#canvas, 0, row, width, 1, 0, topOf(row), width, rowHeight);
  }

  /** @param {string} colour */
  #pixelOf(colour) {
    let pixel = this.#pixelsByColour.get(colour);
    if (pixel === undefined && this.#probe) {
      this.#probe.fillStyle = colour;
      this.#probe.fillRect(0, 0, 1, 1);
      [pixel] = new Uint32Array(this.#probe.getImageData(0, 0, 1, 1).data.buffer);
      this.#pixelsByColour.set(colour, pixel);
    }
    return pixel ?? 0;
  }
}

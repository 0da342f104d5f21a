// Takes orders for SECONDS. PLANT names a function that does FACTOR times its work.
// With ALTERNATE it does so only in every other order, and the ratio that is printed is its effect.

const { PLANT, FACTOR, SECONDS, ALTERNATE } = process.env;
const words = Array.from({ length: 200 }, (_, n) => `item ${(n * 7919) % 1009}`);
const times = (name, usual) =>
  name === PLANT && !(ALTERNATE && orders % 2) ? Math.round(usual * Number(FACTOR)) : usual;
let sink = 0;
let orders = 0;

function checksum() {
  for (let n = times("checksum", 40000); n > 0; n--) sink = (sink * 31 + n) % 65521;
}
function tokenize() {
  let spaces = 0;
  for (let n = times("tokenize", 12000); n > 0; n--)
    for (const letter of words[n % 200]) spaces += letter === " " ? 1 : 0;
  sink ^= spaces & 1;
}
function render() {
  for (let n = times("render", 60); n > 0; n--) sink ^= JSON.stringify({ words }, null, 1).length & 1;
}
function rank() {
  for (let n = times("rank", 20); n > 0; n--) sink ^= words.toSorted().length & 1;
}
function round_price(price) {
  for (let n = 0; n < 600; n++) price = (price * 3 + n) % 1009;
  return price;
}
function quote() {
  for (let n = times("quote", 60); n > 0; n--) sink ^= round_price(n);
}
function invoice() {
  for (let n = times("invoice", 60); n > 0; n--) sink ^= round_price(n);
}
function sign(value) {
  for (let n = 0; n < 600; n++) value = (value * 5 + n) % 2003;
  return value;
}
function stamp(value) {
  for (let n = 0; n < 500; n++) value = (value * 7 + n) % 3001;
  return value;
}
function audit() {
  for (let n = times("audit", 40); n > 0; n--) sink ^= stamp(sign(n));
}
function walk(depth, work) {
  let total = 0;
  for (let n = 0; n < work; n++) total = (total * 3 + n) % 4001;
  return depth === 0 ? total : total + walk(depth - 1, work) + walk(depth - 1, work);
}
function paths(left) {
  return left < 2 ? 1 : paths(left >> 1) + paths(left - (left >> 1));
}
function build_index() {
  const index = new Map();
  for (let n = times("build_index", 4000); n > 0; n--) index.set(n, [n, { id: n }]);
  sink ^= index.size & 1;
}
function copy_cart() {
  const copies = [];
  for (let n = times("copy_cart", 1500); n > 0; n--) copies[n % 64] = words.slice();
  sink ^= copies.length & 1;
}
function browse() {
  for (const step of [tokenize, rank, render, build_index]) step();
  sink ^= walk(6, times("walk", 300)) & 1;
}
function buy() {
  for (const step of [checksum, quote, invoice, audit, copy_cart]) step();
  sink ^= paths(times("paths", 25000)) & 1;
}

const spent = [0, 0];
for (; spent[0] + spent[1] < 1000 * SECONDS || orders % 2; orders++) {
  const started = performance.now();
  browse();
  buy();
  spent[orders % 2] += performance.now() - started;
}
console.log("ratio", spent[0] / spent[1], sink);

function slowFunction() {
  let value = 0;
  for (let number = 0; number < 100_000_000; number++) {
    value = (value * 31 + number) % 1_000_003;
  }
  return value;
}

console.log(slowFunction());

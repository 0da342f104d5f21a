// Prices a shopping basket.
#include <vector>

const int passes = 10;

[[gnu::noinline]] unsigned long checksum(const std::vector<unsigned long>& prices) {
  unsigned long sum = 0;
  for (int pass = 0; pass < passes; pass++)
    for (auto price : prices) sum = (sum * 31) ^ price;
  return sum;
}

[[gnu::noinline]] unsigned long total(const std::vector<unsigned long>& prices) {
  unsigned long sum = 0;
  for (int pass = 0; pass < 10; pass++)
    for (auto price : prices) sum = (sum * 7) ^ (price % 97);
  return sum;
}

unsigned long checkout(const std::vector<unsigned long>& prices) { return checksum(prices) ^ total(prices); }

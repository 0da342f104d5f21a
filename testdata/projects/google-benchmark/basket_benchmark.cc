#include <benchmark/benchmark.h>

#include <vector>

unsigned long checkout(const std::vector<unsigned long>& prices);
unsigned long total(const std::vector<unsigned long>& prices);

static void Checkout(benchmark::State& state) {
  std::vector<unsigned long> prices(500, 3);
  for (auto _ : state) benchmark::DoNotOptimize(checkout(prices));
}
BENCHMARK(Checkout);

static void Total(benchmark::State& state) {
  std::vector<unsigned long> prices(state.range(0), 3);
  for (auto _ : state) benchmark::DoNotOptimize(total(prices));
  state.SetItemsProcessed(state.iterations() * state.range(0));
}
BENCHMARK(Total)->Name("Total (all)")->Arg(500);

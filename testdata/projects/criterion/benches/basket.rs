use criterion::{Criterion, Throughput, criterion_group, criterion_main};

fn benchmarks(criterion: &mut Criterion) {
    let prices = vec![3; 500];
    criterion.bench_function("checkout", |bencher| bencher.iter(|| basket::checkout(&prices)));
    let mut group = criterion.benchmark_group("total");
    group.throughput(Throughput::Elements(500));
    group.bench_function("size=500 (all)", |bencher| bencher.iter(|| basket::total(&prices)));
}

criterion_group!(all, benchmarks);
criterion_main!(all);

volatile long sink;

void slow_function(void) {
  for (long number = 0; number < 50000000; number++) {
    sink += number;
  }
}

int main(void) {
  slow_function();
  return 0;
}

package com.example;

/** Burns CPU, allocates and contends for a lock, for two seconds. */
public class App {
    static final Object stock = new Object();
    static volatile Object sink;

    static long slowFunction(long value) {
        for (int i = 0; i < 5_000_000; i++) {
            value = value * 31 + (value >> 3) + i;
        }
        return value;
    }

    static void copyBody() {
        for (int i = 0; i < 50; i++) {
            sink = new byte[20_000];
        }
    }

    static void updateStock() {
        synchronized (stock) {
            java.util.concurrent.locks.LockSupport.parkNanos(30_000_000);
        }
    }

    public static void main(String[] arguments) {
        long end = System.nanoTime() + 2_000_000_000L;
        for (int i = 0; i < 2; i++) {
            new Thread(() -> {
                while (System.nanoTime() < end) {
                    updateStock();
                    java.util.concurrent.locks.LockSupport.parkNanos(1_000_000);
                }
            }).start();
        }
        while (System.nanoTime() < end) {
            sink = slowFunction(end);
            copyBody();
        }
    }
}

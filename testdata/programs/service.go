// A service that burns CPU, leaks and contends for a lock. Its argument is the address to listen on.
package main

import (
	"fmt"
	"net"
	"net/http"
	_ "net/http/pprof"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

var (
	sessions, catalog [][]byte
	stock             sync.Mutex
	paused            atomic.Bool
	sink              int
)

//go:noinline
func loadCatalog() {
	for range 8 {
		catalog = append(catalog, make([]byte, 1<<20))
	}
}

//go:noinline
func rememberSession() {
	sessions = append(sessions, make([]byte, 1<<17))
}

//go:noinline
func updateStock() {
	stock.Lock()
	time.Sleep(5 * time.Millisecond)
	stock.Unlock()
}

//go:noinline
func slowFunction() {
	for i := range 5_000_000 {
		sink += i * i
	}
}

func repeat(pause time.Duration, work func()) {
	for range time.Tick(pause) {
		if !paused.Load() {
			work()
		}
	}
}

func main() {
	runtime.MemProfileRate = 4096
	runtime.SetMutexProfileFraction(1)
	runtime.SetBlockProfileRate(1)
	loadCatalog()
	// So that even the earliest profile has it.
	rememberSession()
	go repeat(time.Second/16, rememberSession)
	go repeat(time.Second/16, slowFunction)
	go repeat(time.Millisecond, updateStock)
	go repeat(time.Millisecond, updateStock)
	// A heap profile shows the heap as of the last collection.
	go repeat(time.Second/4, runtime.GC)
	http.HandleFunc("/pause", func(http.ResponseWriter, *http.Request) {
		paused.Store(true)
		time.Sleep(time.Second / 2)
		runtime.GC()
		runtime.GC()
	})
	http.HandleFunc("/resume", func(http.ResponseWriter, *http.Request) { paused.Store(false) })

	listener, err := net.Listen("tcp", os.Args[1])
	if err != nil {
		panic(err)
	}
	fmt.Println(listener.Addr())
	panic(http.Serve(listener, nil))
}

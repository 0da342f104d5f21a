// Takes orders for SECONDS. PLANT names a function that does FACTOR times its work.
// With ALTERNATE it does so only in every other order, and the ratio that is printed is its effect.
package main

import (
	"encoding/json"
	"fmt"
	"os"
	"runtime/pprof"
	"slices"
	"strconv"
	"time"
)

var (
	plant     = os.Getenv("PLANT")
	factor, _ = strconv.ParseFloat(os.Getenv("FACTOR"), 64)
	alternate = os.Getenv("ALTERNATE") != ""
	orders    int
	words     []string
	sink      int
	kept      any
)

func times(name string, usual int) int {
	if name == plant && !(alternate && orders%2 == 1) {
		return int(float64(usual)*factor + 0.5)
	}
	return usual
}

func checksum() {
	for n := range times("checksum", 40000) {
		sink = (sink*31 + n) % 65521
	}
}

func tokenize() {
	for n := range times("tokenize", 25000) {
		for _, letter := range words[n%200] {
			if letter == ' ' {
				sink++
			}
		}
	}
}

func render() {
	for range times("render", 20) {
		kept, _ = json.Marshal(words)
	}
}

func rank() {
	for range times("rank", 20) {
		slices.Sort(slices.Clone(words))
	}
}

func round_price(price int) int {
	for n := range 600 {
		price = (price*3 + n) % 1009
	}
	return price
}

func quote() {
	for n := range times("quote", 60) {
		sink ^= round_price(n)
	}
}

func invoice() {
	for n := range times("invoice", 60) {
		sink ^= round_price(n)
	}
}

func sign(value int) int {
	for n := range 600 {
		value = (value*5 + n) % 2003
	}
	return value
}

func stamp(value int) int {
	for n := range 500 {
		value = (value*7 + n) % 3001
	}
	return value
}

func audit() {
	for n := range times("audit", 40) {
		sink ^= stamp(sign(n))
	}
}

func walk(depth, work int) (total int) {
	for n := range work {
		total = (total*3 + n) % 4001
	}
	if depth > 0 {
		total += walk(depth-1, work) + walk(depth-1, work)
	}
	return total
}

func paths(left int) int {
	if left < 2 {
		return 1
	}
	return paths(left/2) + paths(left-left/2)
}

func build_index() {
	index := map[int][]int{}
	for n := range times("build_index", 2000) {
		index[n] = []int{n, n}
	}
	kept = index
}

func copy_cart() {
	for range times("copy_cart", 100) {
		kept = slices.Clone(words)
	}
}

func browse() {
	tokenize()
	rank()
	render()
	build_index()
	sink ^= walk(6, times("walk", 300))
}

func buy() {
	checksum()
	quote()
	invoice()
	audit()
	copy_cart()
	sink ^= paths(times("paths", 40000))
}

func main() {
	for n := range 200 {
		words = append(words, fmt.Sprint("item ", n*7919%1009))
	}
	file, err := os.Create(os.Args[1])
	if err != nil || pprof.StartCPUProfile(file) != nil {
		panic("cannot profile")
	}
	defer pprof.StopCPUProfile()
	seconds, _ := strconv.ParseFloat(os.Getenv("SECONDS"), 64)
	var spent [2]float64
	for ; spent[0]+spent[1] < seconds || orders%2 == 1; orders++ {
		started := time.Now()
		browse()
		buy()
		spent[orders%2] += time.Since(started).Seconds()
	}
	fmt.Println("ratio", spent[0]/spent[1])
}

// Package suite does work of the standard library that computes, allocates, waits and runs in parallel.
// An operation repeats its work ten times. The benchmark in `slowed` does `percent` more of it.
package suite

import (
	"bytes"
	"compress/flate"
	"crypto/md5"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/csv"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"go/parser"
	"go/token"
	"hash/adler32"
	"hash/fnv"
	"html"
	"io"
	"math/big"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

const slowed, percent = "", 0

var (
	text       = strings.Repeat("Order 7919 <paid>, 12.50 €, é-mail: a@example.com\n", 40)
	data       = []byte(text)
	long       = bytes.Repeat(data, 4)
	words      = strings.Fields(text)
	encoded, _ = json.Marshal(words[:100])
	pattern    = regexp.MustCompile(`\w+@\w+\.com`)
	packer, _  = flate.NewWriter(io.Discard, 1)
	kept       any
)

// Repeats the work for one operation after another, and carries the fractions of a repeat over.
func operation(b *testing.B, work func()) func() {
	hundredths, due := 1000, 50
	if b.Name() == "Benchmark"+slowed {
		hundredths += 10 * percent
	}
	return func() {
		for due += hundredths; due >= 100; due -= 100 {
			work()
		}
	}
}

func run(b *testing.B, work func()) {
	once := operation(b, work)
	b.ResetTimer()
	for range b.N {
		once()
	}
}

func Adler(b *testing.B)  { run(b, func() { kept = adler32.Checksum(long) }) }
func Base64(b *testing.B) { run(b, func() { kept = base64.StdEncoding.EncodeToString(long) }) }
func Decode(b *testing.B) { run(b, func() { json.Unmarshal(encoded, new([]string)) }) }
func Deflate(b *testing.B) {
	run(b, func() { packer.Reset(io.Discard); packer.Write(data); packer.Close() })
}
func Encode(b *testing.B) { run(b, func() { kept, _ = json.Marshal(words) }) }
func Escape(b *testing.B) { run(b, func() { kept = html.EscapeString(text) }) }
func Fields(b *testing.B) { run(b, func() { kept = strings.Fields(text) }) }
func Fnv(b *testing.B)    { run(b, func() { fnv.New64a().Write(long) }) }
func Format(b *testing.B) { run(b, func() { kept = fmt.Sprint(words[:100]) }) }
func Hex(b *testing.B)    { run(b, func() { kept = hex.EncodeToString(long) }) }
func Match(b *testing.B)  { run(b, func() { kept = pattern.FindAllString(text[:300], -1) }) }
func Md5(b *testing.B)    { run(b, func() { kept = md5.Sum(long) }) }
func Power(b *testing.B) {
	run(b, func() { kept = new(big.Int).Exp(big.NewInt(7), big.NewInt(5000), nil) })
}
func Query(b *testing.B) { run(b, func() { kept = url.QueryEscape(text) }) }
func Quote(b *testing.B) { run(b, func() { kept = strconv.Quote(text) }) }
func Records(b *testing.B) {
	run(b, func() { kept, _ = csv.NewReader(bytes.NewReader(data)).ReadAll() })
}
func Sha256(b *testing.B) { run(b, func() { kept = sha256.Sum256(long) }) }
func Sha512(b *testing.B) { run(b, func() { kept = sha512.Sum512(long) }) }
func Sort(b *testing.B)   { run(b, func() { slices.Sort(slices.Clone(words)) }) }
func Upper(b *testing.B)  { run(b, func() { kept = strings.ToUpper(text) }) }

func Dates(b *testing.B) {
	run(b, func() {
		for second := range int64(50) {
			kept = time.Unix(second<<24, 0).UTC().Format(time.RFC1123)
		}
	})
}

// Most of what it allocates holds pointers, so it keeps the garbage collector busy.
func Parse(b *testing.B) {
	source := "package p\n" + strings.Repeat("func f(a, b int) int { return g(a+1, []int{b, 2}) }\n", 20)
	run(b, func() { kept, _ = parser.ParseFile(token.NewFileSet(), "p.go", source, 0) })
}

func Timer(b *testing.B) { run(b, func() { <-time.After(100 * time.Microsecond) }) }

func Request(b *testing.B) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.Write(data) }))
	defer server.Close()
	run(b, func() {
		response, err := server.Client().Get(server.URL)
		if err != nil {
			b.Fatal(err)
		}
		io.Copy(io.Discard, response.Body)
		response.Body.Close()
	})
	b.StopTimer()
}

func FanOut(b *testing.B) {
	run(b, func() {
		var workers sync.WaitGroup
		for range 4 {
			workers.Go(func() { sha512.Sum512(long) })
		}
		workers.Wait()
	})
}

func SharedPattern(b *testing.B) {
	b.RunParallel(func(operations *testing.PB) {
		once := operation(b, func() { pattern.MatchString(text[:50]) })
		for operations.Next() {
			once()
		}
	})
}

// Work of the standard library that computes, allocates, waits and runs in parallel.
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

func BenchmarkAdler(b *testing.B)  { run(b, func() { kept = adler32.Checksum(long) }) }
func BenchmarkBase64(b *testing.B) { run(b, func() { kept = base64.StdEncoding.EncodeToString(long) }) }
func BenchmarkDecode(b *testing.B) { run(b, func() { json.Unmarshal(encoded, new([]string)) }) }
func BenchmarkDeflate(b *testing.B) {
	run(b, func() { packer.Reset(io.Discard); packer.Write(data); packer.Close() })
}
func BenchmarkEncode(b *testing.B) { run(b, func() { kept, _ = json.Marshal(words) }) }
func BenchmarkEscape(b *testing.B) { run(b, func() { kept = html.EscapeString(text) }) }
func BenchmarkFields(b *testing.B) { run(b, func() { kept = strings.Fields(text) }) }
func BenchmarkFnv(b *testing.B)    { run(b, func() { fnv.New64a().Write(long) }) }
func BenchmarkFormat(b *testing.B) { run(b, func() { kept = fmt.Sprint(words[:100]) }) }
func BenchmarkHex(b *testing.B)    { run(b, func() { kept = hex.EncodeToString(long) }) }
func BenchmarkMatch(b *testing.B)  { run(b, func() { kept = pattern.FindAllString(text[:300], -1) }) }
func BenchmarkMd5(b *testing.B)    { run(b, func() { kept = md5.Sum(long) }) }
func BenchmarkPower(b *testing.B) {
	run(b, func() { kept = new(big.Int).Exp(big.NewInt(7), big.NewInt(5000), nil) })
}
func BenchmarkQuery(b *testing.B) { run(b, func() { kept = url.QueryEscape(text) }) }
func BenchmarkQuote(b *testing.B) { run(b, func() { kept = strconv.Quote(text) }) }
func BenchmarkRecords(b *testing.B) {
	run(b, func() { kept, _ = csv.NewReader(bytes.NewReader(data)).ReadAll() })
}
func BenchmarkSha256(b *testing.B) { run(b, func() { kept = sha256.Sum256(long) }) }
func BenchmarkSha512(b *testing.B) { run(b, func() { kept = sha512.Sum512(long) }) }
func BenchmarkSort(b *testing.B)   { run(b, func() { slices.Sort(slices.Clone(words)) }) }
func BenchmarkUpper(b *testing.B)  { run(b, func() { kept = strings.ToUpper(text) }) }

func BenchmarkDates(b *testing.B) {
	run(b, func() {
		for second := range int64(50) {
			kept = time.Unix(second<<24, 0).UTC().Format(time.RFC1123)
		}
	})
}

// Most of what it allocates holds pointers, so it keeps the garbage collector busy.
func BenchmarkParse(b *testing.B) {
	source := "package p\n" + strings.Repeat("func f(a, b int) int { return g(a+1, []int{b, 2}) }\n", 20)
	run(b, func() { kept, _ = parser.ParseFile(token.NewFileSet(), "p.go", source, 0) })
}

func BenchmarkTimer(b *testing.B) { run(b, func() { <-time.After(100 * time.Microsecond) }) }

func BenchmarkRequest(b *testing.B) {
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

func BenchmarkFanOut(b *testing.B) {
	run(b, func() {
		var workers sync.WaitGroup
		for range 4 {
			workers.Go(func() { sha512.Sum512(long) })
		}
		workers.Wait()
	})
}

func BenchmarkSharedPattern(b *testing.B) {
	b.RunParallel(func(operations *testing.PB) {
		once := operation(b, func() { pattern.MatchString(text[:50]) })
		for operations.Next() {
			once()
		}
	})
}

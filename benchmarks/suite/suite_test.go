// Ordinary work of several kinds. An operation repeats its work ten times, or eleven for the one in `slowed`.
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
	"hash/adler32"
	"hash/fnv"
	"html"
	"io"
	"math/big"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

const slowed = ""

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

func run(b *testing.B, work func()) {
	times := 10
	if b.Name() == "Benchmark"+slowed {
		times++
	}
	for range b.N * times {
		work()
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

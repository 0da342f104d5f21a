package suite

import "testing"

func BenchmarkAdler(b *testing.B)         { Adler(b) }
func BenchmarkBase64(b *testing.B)        { Base64(b) }
func BenchmarkDecode(b *testing.B)        { Decode(b) }
func BenchmarkDeflate(b *testing.B)       { Deflate(b) }
func BenchmarkEncode(b *testing.B)        { Encode(b) }
func BenchmarkEscape(b *testing.B)        { Escape(b) }
func BenchmarkFields(b *testing.B)        { Fields(b) }
func BenchmarkFnv(b *testing.B)           { Fnv(b) }
func BenchmarkFormat(b *testing.B)        { Format(b) }
func BenchmarkHex(b *testing.B)           { Hex(b) }
func BenchmarkMatch(b *testing.B)         { Match(b) }
func BenchmarkMd5(b *testing.B)           { Md5(b) }
func BenchmarkPower(b *testing.B)         { Power(b) }
func BenchmarkQuery(b *testing.B)         { Query(b) }
func BenchmarkQuote(b *testing.B)         { Quote(b) }
func BenchmarkRecords(b *testing.B)       { Records(b) }
func BenchmarkSha256(b *testing.B)        { Sha256(b) }
func BenchmarkSha512(b *testing.B)        { Sha512(b) }
func BenchmarkSort(b *testing.B)          { Sort(b) }
func BenchmarkUpper(b *testing.B)         { Upper(b) }
func BenchmarkDates(b *testing.B)         { Dates(b) }
func BenchmarkParse(b *testing.B)         { Parse(b) }
func BenchmarkTimer(b *testing.B)         { Timer(b) }
func BenchmarkRequest(b *testing.B)       { Request(b) }
func BenchmarkFanOut(b *testing.B)        { FanOut(b) }
func BenchmarkSharedPattern(b *testing.B) { SharedPattern(b) }

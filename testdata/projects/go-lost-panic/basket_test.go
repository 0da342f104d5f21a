package basket

import (
	"testing"
	"time"
)

func BenchmarkLoop(b *testing.B) {
	for b.Loop() {
		Pay("loop")
	}
}

func BenchmarkPlain(b *testing.B) {
	for range b.N {
		Pay("plain")
	}
}

func BenchmarkNested(b *testing.B) {
	b.Run("free", func(b *testing.B) {
		for range b.N {
			time.Sleep(time.Millisecond)
		}
	})
	b.Run("paid", func(b *testing.B) {
		for range b.N {
			Pay("nested")
		}
	})
}

func BenchmarkUntouched(b *testing.B) {
	for b.Loop() {
		time.Sleep(time.Millisecond)
	}
}

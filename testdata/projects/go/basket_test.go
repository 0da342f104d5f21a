package basket

import "testing"

var prices = make([]uint64, 500)

func BenchmarkCheckout(b *testing.B) {
	for b.Loop() {
		Checkout(prices)
	}
}

func BenchmarkTotal(b *testing.B) {
	b.Run("size=500 (all)", func(b *testing.B) {
		for range b.N {
			total(prices)
		}
	})
}

// Package basket prices a shopping basket.
package basket

const passes = 10

//go:noinline
func checksum(prices []uint64) (sum uint64) {
	for range passes {
		for _, price := range prices {
			sum = sum*31 + price
		}
	}
	return sum
}

//go:noinline
func total(prices []uint64) (sum uint64) {
	for range 10 {
		for _, price := range prices {
			sum = sum*7 + price%97
		}
	}
	return sum
}

func Checkout(prices []uint64) uint64 { return checksum(prices) + total(prices) }

package pricelist

import (
	"fmt"
	"strings"
	"testing"
)

// supplierList is a price list of 500 items.
func supplierList() string {
	names := []string{"Green tea", "Black tea", "Dark roast coffee", "Cocoa powder", "Oat biscuits"}
	var list strings.Builder
	for i := range 500 {
		fmt.Fprintf(&list, "SKU-%04d;%s no. %d;%d.50\n", i, names[i%len(names)], i, 1+i%20)
	}
	return list.String()
}

func BenchmarkImport(b *testing.B) {
	list := supplierList()
	b.ResetTimer()
	for range b.N {
		if _, err := Import(list); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkSearch(b *testing.B) {
	items, err := Import(supplierList())
	if err != nil {
		b.Fatal(err)
	}
	b.ResetTimer()
	for range b.N {
		if len(Search(items, "no. 420")) != 1 {
			b.Fatal("expected one match")
		}
	}
}

// Package pricelist reads a supplier's price list, and searches it.
package pricelist

import (
	"fmt"
	"strconv"
	"strings"
)

// An Item is one line of a price list.
type Item struct {
	SKU   string
	Name  string
	Cents int
}

// Import reads lines such as "TEA-0042;Green tea;4.50".
func Import(text string) ([]Item, error) {
	lines := strings.Split(text, "\n")
	items := make([]Item, 0, len(lines))
	for _, line := range lines {
		if line == "" {
			continue
		}
		item, err := parseLine(line)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, nil
}

func parseLine(line string) (Item, error) {
	sku, rest, _ := strings.Cut(line, ";")
	name, price, found := strings.Cut(rest, ";")
	if !found {
		return Item{}, fmt.Errorf("%q needs three fields", line)
	}
	cents, err := parsePrice(price)
	return Item{SKU: sku, Name: strings.TrimSpace(name), Cents: cents}, err
}

func parsePrice(price string) (int, error) {
	amount, err := strconv.ParseFloat(price, 64)
	if err != nil {
		return 0, fmt.Errorf("%q is not a price", price)
	}
	return int(amount*100 + 0.5), nil
}

// Search returns the items whose name contains the word.
func Search(items []Item, word string) []Item {
	var matches []Item
	for _, item := range items {
		if strings.Contains(item.Name, word) {
			matches = append(matches, item)
		}
	}
	return matches
}

// Package basket can panic in such a way that Go's testing package passes every other run.
package basket

import (
	"os"
	"time"
)

const isBroken = false

// Go asks a panic for its text only after the benchmark has ended, so a slow text is never printed.
type slowText time.Duration

func (delay slowText) Error() string {
	time.Sleep(time.Duration(delay))
	return "the till is empty"
}

// Pay keeps track of its runs in the file that marker names.
func Pay(marker string) {
	if !isBroken {
		time.Sleep(time.Millisecond)
		return
	}
	if os.Remove(marker) == nil {
		panic(slowText(0))
	}
	if err := os.WriteFile(marker, nil, 0o600); err != nil {
		panic(err)
	}
	panic(slowText(time.Minute))
}

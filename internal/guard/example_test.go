package guard_test

import (
	"fmt"
	"strings"

	"qtag/internal/guard"
)

func ExampleCall() {
	err := guard.Call(func() error { panic("boom") })
	cause, _, _ := strings.Cut(err.Error(), "\n")
	fmt.Println(cause)
	// Output: panic: boom
}

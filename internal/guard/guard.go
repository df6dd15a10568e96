// Package guard keeps a panic in a host's code from ending the process.
package guard

import (
	"fmt"
	"runtime/debug"
)

// Call returns do's error, or its panic as an error that has the stack.
func Call(do func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	return do()
}

package sqlite_test

import (
	"context"
	"errors"
	"fmt"
	"os"

	"qtag/store/sqlite"
)

func ExampleOpen() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "qtag")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	db, err := sqlite.Open(ctx, dir)
	if err != nil {
		panic(err)
	}
	defer db.Close()

	_, err = sqlite.Open(ctx, dir)
	var held *sqlite.InUseError
	fmt.Println("in use:", errors.As(err, &held))
	// Output: in use: true
}

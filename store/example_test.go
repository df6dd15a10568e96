package store_test

import (
	"context"
	"fmt"
	"os"

	"qtag/store"
	"qtag/store/sqlite"
)

func Example() {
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

	err = db.Migrate(ctx, store.Schema{Name: "todo", Steps: []string{
		"CREATE TABLE qtag_todo (id {{serial}}, task TEXT NOT NULL)",
	}})
	if err != nil {
		panic(err)
	}
	err = db.Write(ctx, func(tx *store.Tx) error {
		tx.AfterCommit(func() { fmt.Println("on disk") })
		return tx.Do("INSERT INTO qtag_todo (task) VALUES ($1)", "release")
	})
	if err != nil {
		panic(err)
	}
	fmt.Println(store.All(db.Read(ctx), store.Column[string], "SELECT task FROM qtag_todo"))
	// Output:
	// on disk
	// [release] <nil>
}

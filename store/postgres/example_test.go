package postgres_test

import (
	"context"
	"fmt"
	"os"

	"qtag/store/postgres"
)

// Each replica opens the same database and names the same folders. The store then
// goes to channelbase.Config, and to each feature, in place of SQLite's.
func Example() {
	db, err := postgres.Open(context.Background(), postgres.Config{
		URL:        os.Getenv("DATABASE_URL"),
		SharedDirs: []string{"/mnt/qtag"},
	})
	if err != nil {
		fmt.Println(err)
		return
	}
	defer db.Close()
	replicas, err := db.Replicas(context.Background())
	fmt.Println(replicas, err)
}

// An error never quotes the URL, since that may hold a password.
func ExampleOpen_badURL() {
	_, err := postgres.Open(context.Background(), postgres.Config{URL: "postgres://qtag:se/cret@localhost/qtag"})
	fmt.Println(err)
	// Output: postgres: the URL cannot be read; it should look like postgres://user:password@host:5432/database
}

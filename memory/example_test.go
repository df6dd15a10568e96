package memory_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"qtag/channelbase"
	"qtag/memory"
	"qtag/store/sqlite"
)

func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "qtag")
	if err != nil {
		log.Panic(err)
	}
	defer os.RemoveAll(dir)
	db, err := sqlite.Open(ctx, dir)
	if err != nil {
		log.Panic(err)
	}
	defer db.Close()

	// List it in each channel's Config.Features. These methods work without one.
	rooms, err := memory.New(ctx, memory.Config{Store: db, StateDir: dir})
	if err != nil {
		log.Panic(err)
	}
	room := channelbase.Room{Channel: "team", Chat: channelbase.Chat{ID: "ops"}}
	for _, fact := range []string{"We deploy on Tuesdays", "we deploy on Tuesdays.", "The password is hunter2"} {
		fmt.Println(rooms.Append(ctx, room, channelbase.Member{ID: "alice", Name: "Alice"}, fact))
	}
	found, err := rooms.Search(ctx, room, "when is the next deployment?", 5)
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(found[0].Text, "by", found[0].By.Name)
	// Output:
	// true <nil>
	// false <nil>
	// false credential: That looks like a credential, so I have not stored it. Store where it is kept instead.
	// We deploy on Tuesdays by Alice
}

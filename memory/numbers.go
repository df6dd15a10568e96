package memory

import (
	"strconv"
	"strings"
	"unicode"

	"qtag/channelbase"
	"qtag/internal/typed"
	"qtag/store"
)

// number returns what an entry is called in its room. It gets a number when it
// is first shown, and that number never means another, so nobody who acts on an
// old list can hit the wrong entry.
func number(tx *store.Tx, room channelbase.Room, entry placed) (int64, error) {
	const inRoom = ` FROM qtag_memory_numbers WHERE channel = $1 AND chat = $2`
	n, known, err := store.One(tx, store.Column[int64], `SELECT number`+inRoom+` AND entry = $3`, room.Channel, room.ID, int64(entry.id))
	if known || err != nil {
		return n, err
	}
	n = int64(entry.position + 1)
	_, taken, err := numbered(tx, room, n)
	if taken {
		n, _, err = store.One(tx, store.Column[int64], `SELECT MAX(number) + 1`+inRoom, room.Channel, room.ID)
	}
	if err != nil {
		return 0, err
	}
	return n, tx.Do(`INSERT INTO qtag_memory_numbers (channel, chat, number, entry) VALUES ($1, $2, $3, $4)`, room.Channel, room.ID, n, int64(entry.id))
}

func numbered(r store.Reader, room channelbase.Room, n int64) (itemID, bool, error) {
	id, found, err := store.One(r, store.Column[int64],
		`SELECT entry FROM qtag_memory_numbers WHERE channel = $1 AND chat = $2 AND number = $3`, room.Channel, room.ID, n)
	return itemID(id), found, err
}

// parseNumbers reads "3", "#3", "[3]", "第３条" or "2, 5 and 7", and nothing else.
func parseNumbers(text string) (numbers []int64) {
	for _, field := range strings.FieldsFunc(typed.Fold(text), func(r rune) bool {
		return unicode.IsSpace(r) || strings.ContainsRune("#,;、[]【】()<>第条号和", r)
	}) {
		if field = strings.TrimRight(field, ".。"); field == "and" || field == "" {
			continue
		}
		n, err := strconv.ParseUint(field, 10, 31)
		if err != nil {
			return nil
		}
		numbers = append(numbers, int64(n))
	}
	return numbers
}

package memory

import (
	"database/sql/driver"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"slices"
)

// idSet is a sorted set of items, stored as one column.
type idSet []itemID

func (s idSet) has(id itemID) bool {
	_, found := slices.BinarySearch(s, id)
	return found
}

func (s idSet) with(ids ...itemID) idSet {
	all := slices.Concat(s, ids)
	slices.Sort(all)
	return slices.Compact(all)
}

func (s idSet) without(other idSet) idSet { return slices.DeleteFunc(slices.Clone(s), other.has) }

func (s idSet) Value() (driver.Value, error) {
	packed := make([]byte, 0, 8*len(s))
	for _, id := range s {
		packed = binary.BigEndian.AppendUint64(packed, uint64(id))
	}
	return base64.StdEncoding.EncodeToString(packed), nil
}

func (s *idSet) Scan(column any) error {
	text, ok := column.(string)
	if !ok {
		return fmt.Errorf("a set of entries is stored as %T", column)
	}
	packed, err := base64.StdEncoding.DecodeString(text)
	*s = make(idSet, len(packed)/8)
	for i := range *s {
		(*s)[i] = itemID(binary.BigEndian.Uint64(packed[8*i:]))
	}
	return err
}

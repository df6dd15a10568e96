package feishutest

import (
	"encoding/binary"
	"maps"
	"slices"
)

// Frame is one message of the long connection.
type Frame struct {
	// Method is 0 for control and 1 for data.
	SeqID, LogID, Service, Method uint64
	Headers                       map[string]string
	Payload                       []byte
}

// Bytes is the frame as protobuf.
func (f Frame) Bytes() (out []byte) {
	for i, value := range []uint64{f.SeqID, f.LogID, f.Service, f.Method} {
		out = binary.AppendUvarint(append(out, byte(i+1)<<3), value)
	}
	for _, key := range slices.Sorted(maps.Keys(f.Headers)) {
		out = appendField(out, 5, appendField(appendField(nil, 1, []byte(key)), 2, []byte(f.Headers[key])))
	}
	return appendField(out, 8, f.Payload)
}

func appendField(out []byte, number byte, value []byte) []byte {
	return append(binary.AppendUvarint(append(out, number<<3|2), uint64(len(value))), value...)
}

// fields is a protobuf message, by field number.
type fields struct {
	varints map[byte]uint64
	bytes   map[byte][][]byte
}

func parseFields(data []byte) (f fields, ok bool) {
	f = fields{map[byte]uint64{}, map[byte][][]byte{}}
	for len(data) > 0 {
		number, kind := data[0]>>3, data[0]&7
		value, size := binary.Uvarint(data[1:])
		if size <= 0 {
			return f, false
		}
		switch data = data[1+size:]; {
		case kind == 0:
			f.varints[number] = value
		case kind == 2 && value <= uint64(len(data)):
			f.bytes[number], data = append(f.bytes[number], data[:value]), data[value:]
		default:
			return f, false
		}
	}
	return f, true
}

// parseFrame insists on the required fields, as Feishu's own decoder does.
func parseFrame(data []byte) (Frame, bool) {
	all, ok := parseFields(data)
	frame := Frame{
		SeqID: all.varints[1], LogID: all.varints[2], Service: all.varints[3], Method: all.varints[4],
		Headers: map[string]string{}, Payload: slices.Concat(all.bytes[8]...),
	}
	for _, encoded := range all.bytes[5] {
		header, valid := parseFields(encoded)
		if !valid || len(header.bytes[1]) != 1 || len(header.bytes[2]) != 1 {
			return frame, false
		}
		frame.Headers[string(header.bytes[1][0])] = string(header.bytes[2][0])
	}
	return frame, ok && slices.Equal(slices.Sorted(maps.Keys(all.varints)), []byte{1, 2, 3, 4})
}

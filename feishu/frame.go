package feishu

import (
	"errors"
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"
)

const (
	methodControl = 0
	methodData    = 1

	maxHeaders = 64
)

// The numbers of a frame's fields.
const (
	fieldSeqID protowire.Number = iota + 1
	fieldLogID
	fieldService
	fieldMethod
	fieldHeader
	fieldPayloadEncoding
	fieldPayloadType
	fieldPayload
	fieldLogIDNew
)

// frame is one message of the long connection, which is protobuf on the wire.
type frame struct {
	seqID, logID, service, method          uint64
	headers                                []header
	payloadEncoding, payloadType, logIDNew string
	payload                                string
}

type header struct{ key, value string }

func (f *frame) header(key string) string {
	for _, h := range f.headers {
		if h.key == key {
			return h.value
		}
	}
	return ""
}

// decodeFrame keeps no hold on raw, and skips fields that it does not know.
func decodeFrame(raw []byte) (f frame, err error) {
	f.headers = make([]header, 0, 8)
	all := string(raw) // Every string is a slice of this one copy.
	var required, bad int
	err = eachField(raw, func(number protowire.Number, varint uint64, start, end int) {
		if isVarint := start < 0; isVarint && number <= fieldMethod {
			*[]*uint64{&f.seqID, &f.logID, &f.service, &f.method}[number-1] = varint
			required |= 1 << (number - 1)
		} else if !isVarint && !f.setBytes(number, raw[start:end], all[start:end]) {
			bad++
		}
	})
	switch {
	case err != nil:
		return frame{}, fmt.Errorf("it is not protobuf: %w", err)
	case required != 0b1111:
		return frame{}, errors.New("a required field is missing")
	case bad > 0:
		return frame{}, errors.New("its headers are malformed or too many")
	}
	return f, nil
}

// setBytes is given the same value twice, as bytes and as text.
func (f *frame) setBytes(number protowire.Number, raw []byte, text string) (ok bool) {
	switch number {
	case fieldHeader:
		var h header
		err := eachField(raw, func(number protowire.Number, _ uint64, start, end int) {
			if start >= 0 && number <= 2 {
				*[]*string{&h.key, &h.value}[number-1] = text[start:end]
			}
		})
		if err != nil || len(f.headers) == maxHeaders {
			return false
		}
		f.headers = append(f.headers, h)
	case fieldPayloadEncoding:
		f.payloadEncoding = text
	case fieldPayloadType:
		f.payloadType = text
	case fieldPayload:
		f.payload = text
	case fieldLogIDNew:
		f.logIDNew = text
	default:
	}
	return true
}

// eachField visits varints, for which start is negative, and stretches of bytes.
func eachField(raw []byte, visit func(number protowire.Number, varint uint64, start, end int)) error {
	for at := 0; at < len(raw); {
		number, kind, size := protowire.ConsumeTag(raw[at:])
		if size < 0 {
			return protowire.ParseError(size)
		}
		at += size
		if size = protowire.ConsumeFieldValue(number, kind, raw[at:]); size < 0 {
			return protowire.ParseError(size)
		}
		switch varint, prefix := protowire.ConsumeVarint(raw[at:]); kind {
		case protowire.VarintType:
			visit(number, varint, -1, -1)
		case protowire.BytesType:
			visit(number, 0, at+prefix, at+size)
		default:
		}
		at += size
	}
	return nil
}

// encode writes the same bytes as Feishu's own SDK, empty fields included.
func (f *frame) encode() []byte {
	out := make([]byte, 0, 384+len(f.payload))
	for i, value := range [...]uint64{f.seqID, f.logID, f.service, f.method} {
		out = protowire.AppendVarint(protowire.AppendTag(out, fieldSeqID+protowire.Number(i), protowire.VarintType), value)
	}
	for _, h := range f.headers {
		size := 2*protowire.SizeTag(1) + protowire.SizeBytes(len(h.key)) + protowire.SizeBytes(len(h.value))
		out = protowire.AppendVarint(protowire.AppendTag(out, fieldHeader, protowire.BytesType), uint64(size))
		out = appendText(appendText(out, 1, h.key), 2, h.value)
	}
	out = appendText(appendText(out, fieldPayloadEncoding, f.payloadEncoding), fieldPayloadType, f.payloadType)
	if f.payload != "" {
		out = appendText(out, fieldPayload, f.payload)
	}
	return appendText(out, fieldLogIDNew, f.logIDNew)
}

func appendText(out []byte, number protowire.Number, text string) []byte {
	return protowire.AppendString(protowire.AppendTag(out, number, protowire.BytesType), text)
}

package relay

import (
	"errors"
	"io"
	"log/slog"
	"os"

	"qtag/channelbase"
)

// Block is a part of a prompt, as ACP spells it.
type Block struct {
	Type     string  `json:"type"`
	Text     *string `json:"text,omitempty"`
	MimeType string  `json:"mimeType,omitempty"`
	Data     []byte  `json:"data,omitempty"`
}

// Blocks returns a prompt's text, and as many images as fit in room bytes. One
// that is left out is still named by its path in the text.
func Blocks(prompt channelbase.Prompt, room int, logger *slog.Logger) []Block {
	blocks := []Block{{Type: "text", Text: &prompt.Text}}
	for _, image := range prompt.Images {
		data, err := readAtMost(image.Path, room)
		if err != nil {
			logger.Warn("an image goes to the agent by its path alone", "path", image.Path, "error", err)
			continue
		}
		blocks, room = append(blocks, Block{Type: "image", MimeType: image.MediaType, Data: data}), room-len(data)
	}
	return blocks
}

func readAtMost(path string, limit int) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, int64(limit)+1))
	switch {
	case len(data) > limit:
		return nil, errors.New("the prompt's images are together larger than the agent takes")
	case err == nil && len(data) == 0:
		return nil, errors.New("the file is empty")
	}
	return data, err
}

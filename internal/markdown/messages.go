package markdown

// Messages is [Split] with [LinkImages] applied to each part. A client reads a
// part alone, so an image in a code span that was cut in two would load.
func Messages(text string, maxBytes int, measure func(string) int, maxParts int) (parts []string, cut bool) {
	pieces, cut := Split(text, maxBytes, measure, maxParts)
	for _, piece := range pieces {
		if linked := LinkImages(piece); linked == piece {
			parts = append(parts, piece)
		} else { // it may have outgrown the limit
			more, _ := Messages(linked, maxBytes, measure, 0)
			parts = append(parts, more...)
		}
	}
	if maxParts > 0 && len(parts) > maxParts {
		return parts[:maxParts], true
	}
	return parts, cut
}

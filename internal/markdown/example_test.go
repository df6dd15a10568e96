package markdown_test

import (
	"fmt"

	"qtag/internal/markdown"
)

func Example() {
	answer := "![graph](https://example.com/g.png)\n```sh\ngo build ./...\ngo vet ./...\ngo test ./...\n```"
	parts, _ := markdown.Messages(answer, 44, nil, 10)
	for _, part := range parts {
		fmt.Printf("%q\n", part)
	}
	fmt.Println(markdown.Escape("*Alice*"), "asks to run", markdown.Code("echo `id`"))
	// Output:
	// "[graph](https://example.com/g.png)"
	// "```sh\ngo build ./...\ngo vet ./...\n```"
	// "```sh\ngo test ./...\n```"
	// \*Alice\* asks to run `` echo `id` ``
}

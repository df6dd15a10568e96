package acptest_test

import (
	"bufio"
	"context"
	"fmt"
	"io"

	"qtag/acp/acptest"
)

// Most tests hand Serve to acp.Config. Any other client needs only a pair of pipes.
func ExampleAgent_Serve() {
	stdin, requests := io.Pipe()
	replies, stdout := io.Pipe()
	defer requests.Close()
	go func() { _ = new(acptest.Agent).Serve(context.Background(), stdin, stdout) }()

	fmt.Fprintln(requests, `{"jsonrpc":"2.0","id":1,"method":"session/new","params":{}}`)
	reply, _ := bufio.NewReader(replies).ReadString('\n')
	fmt.Print(reply)
	// Output:
	// {"jsonrpc":"2.0","id":1,"error":{"code":-32603,"message":"Internal error","data":{"details":"session/new came before initialize"}}}
}

package console_test

import (
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"qtag/gateway/console"
)

func Example() {
	server, err := console.New(console.Config{
		Token: func() string { return "3f9c1e7a5b2d8046c1a9e3f7" },
		API:   http.NotFoundHandler(), // in a program, that of package admin
	})
	if err != nil {
		log.Fatal(err)
	}
	mux := http.NewServeMux()
	mux.Handle("/qtag/", http.StripPrefix("/qtag", server))

	for _, path := range []string{"/qtag/healthz", "/qtag/status"} {
		response := httptest.NewRecorder()
		mux.ServeHTTP(response, httptest.NewRequest(http.MethodGet, path, nil))
		fmt.Println(path, response.Code)
	}
	// Output:
	// /qtag/healthz 200
	// /qtag/status 401
}

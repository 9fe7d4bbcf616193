package ucpdebug_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/weft/weft/ucp"
	"github.com/weft/weft/ucpdebug"
)

func ExampleHandler() {
	w, err := ucp.NewWorker(ucp.Config{})
	check(err)
	defer w.Close()

	mux := http.NewServeMux()
	mux.Handle("/debug/weft", ucpdebug.Handler(w))
	server := httptest.NewServer(mux) // in a program: http.ListenAndServe("localhost:6060", mux)
	defer server.Close()

	w.StartRecv(ucp.Match{Tag: 7}, make([]byte, 64)) // nobody sends this

	response, err := http.Get(server.URL + "/debug/weft")
	check(err)
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	check(err)
	fmt.Println("the page shows the receive:", strings.Contains(string(page), "a message that matches"))
	// Output: the page shows the receive: true
}

// check stands for the error handling of a real program.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

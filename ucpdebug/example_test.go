package ucpdebug_test

import (
	"log"
	"net/http"

	"github.com/weft/weft/ucp"
	"github.com/weft/weft/ucpdebug"
)

func ExampleHandler() {
	w, err := ucp.NewWorker(ucp.Config{})
	if err != nil {
		log.Fatal(err)
	}
	http.Handle("/debug/weft", ucpdebug.Handler(w))
	log.Fatal(http.ListenAndServe("localhost:6060", nil))
}

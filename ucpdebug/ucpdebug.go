// Package ucpdebug serves a page that shows a worker's endpoints, their plans, and the
// operations that are waiting, with their age and on what.
//
// The page has no key, ticket or payload, but it names peers and tags, and each request holds
// the worker up for a moment. Serve it where you would serve net/http/pprof.
package ucpdebug

import (
	"bytes"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"html/template"
	"net/http"

	"github.com/weft/weft/ucp"
)

var (
	//go:embed page.html
	pageText string
	//go:embed page.css
	style string
)

// Handler returns the page for w and its scopes. It may be mounted at any path. The query
// parameter "peer" keeps to the endpoints whose peer's address, id or certificate contains it.
func Handler(w *ucp.Worker) http.Handler {
	page := template.Must(template.New("page").Funcs(formats).Parse(pageText))
	// The template escapes peers' text. Were it to miss any, this lets nothing run or load.
	digest := sha256.Sum256([]byte(style))
	policy := "default-src 'none'; form-action 'self'; style-src 'sha256-" + base64.StdEncoding.EncodeToString(digest[:]) + "'"

	return http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet && r.Method != http.MethodHead {
			out.Header().Set("Allow", "GET, HEAD")
			http.Error(out, "this page can only be read", http.StatusMethodNotAllowed)
			return
		}
		var body bytes.Buffer
		if err := page.Execute(&body, newView(w.Stats(), w.Inspect(), r.URL.Query().Get("peer"))); err != nil {
			http.Error(out, err.Error(), http.StatusInternalServerError)
			return
		}
		h := out.Header()
		h.Set("Content-Type", "text/html; charset=utf-8")
		h.Set("Content-Security-Policy", policy)
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Cache-Control", "no-store")
		_, _ = body.WriteTo(out) // the client has gone
	})
}

package ucpdebug

import (
	"fmt"
	"html/template"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/weft/weft/ucp"
)

var formats = template.FuncMap{
	"size":     func(n int) string { return formatBytes(float64(n)) },
	"held":     func(n int64) string { return formatBytes(float64(n)) },
	"bytes":    func(n uint64) string { return formatBytes(float64(n)) },
	"volume":   volume,
	"duration": formatDuration,
	"tag":      formatMatch,
	"text":     printable,
	"join":     strings.Join,
}

func formatBytes(n float64) string {
	units := []string{"B", "KiB", "MiB", "GiB", "TiB", "PiB"}
	for ; len(units) > 1 && n >= 1024; units = units[1:] {
		n /= 1024
	}
	return strings.TrimSuffix(strconv.FormatFloat(n, 'f', 1, 64), ".0") + " " + units[0]
}

func volume(traffic []ucp.Traffic) string {
	var sum uint64
	for _, t := range traffic {
		sum += t.Bytes
	}
	return formatBytes(float64(sum))
}

func formatDuration(d time.Duration) string {
	switch {
	case d < time.Second:
		return fmt.Sprint(d.Milliseconds(), " ms")
	case d < time.Minute:
		return fmt.Sprintf("%.1f s", d.Seconds())
	}
	return d.Round(time.Second).String()
}

func formatMatch(m *ucp.Match) string {
	switch {
	case m == nil:
		return ""
	case m.Ignore == ucp.Any().Ignore:
		return "any"
	case m.Ignore != 0:
		return fmt.Sprintf("%#x, ignoring %#x", uint64(m.Tag), uint64(m.Ignore))
	case m.Tag >= 1<<20: // such a tag is probably made of fields
		return fmt.Sprintf("%#x", uint64(m.Tag))
	}
	return fmt.Sprint(m.Tag)
}

// printable replaces what escaping leaves alone and could still mislead, such as a mark that
// turns the text after it round.
func printable(s string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return unicode.ReplacementChar
		}
		return r
	}, s)
}

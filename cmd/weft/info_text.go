package main

import (
	"regexp"
	"strings"
	"unicode"
)

var infoTicket = regexp.MustCompile(`weft\d+~[\w-]*`)

// infoText makes one line of text from a peer, the system or the environment, which cannot steer
// a terminal and holds no ticket.
func infoText(text string) string {
	text = infoTicket.ReplaceAllLiteralString(strings.ReplaceAll(text, "\n", "; "), "(a ticket)")
	return strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"golang.org/x/term"
)

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) && os.Getenv("TERM") != "dumb" }

// console is where a command's results go. Text from peers must have been made printable.
type console struct {
	io.Writer
	colour bool
	json   bool
}

// newConsole is standard output, and gives cmd the flag --json.
func newConsole(cmd *cobra.Command) *console {
	c := &console{Writer: os.Stdout, colour: isTerminal(os.Stdout) && os.Getenv("NO_COLOR") == ""}
	cmd.Flags().BoolVar(&c.json, "json", false, "print the result as JSON")
	return c
}

// style is a terminal's code for one.
type style int

const (
	bold  style = 1
	red   style = 31
	green style = 32
)

func (c *console) paint(s style, text string) string {
	if !c.colour {
		return text
	}
	return fmt.Sprintf("\x1b[%dm%s\x1b[0m", s, text)
}

func (c *console) encode(result any) error {
	e := json.NewEncoder(c)
	e.SetIndent("", "  ")
	e.SetEscapeHTML(false)
	return e.Encode(result)
}

// table aligns rows of equal length, of which the first is the heading.
func (c *console) table(rows ...[]string) {
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for k, cell := range row {
			widths[k] = max(widths[k], utf8.RuneCountInString(cell))
		}
	}
	for n, row := range rows {
		line := ""
		for k, cell := range row {
			line += fmt.Sprintf("%-*s  ", widths[k], cell)
		}
		if line = strings.TrimRight(line, " "); n == 0 {
			line = c.paint(bold, line)
		}
		fmt.Fprintln(c, line)
	}
}

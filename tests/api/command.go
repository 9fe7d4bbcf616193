package main

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/weft/weft/internal/setting"
)

// commandFeatures asks the built command what a shell's completion would.
func commandFeatures() (lines []string, err error) {
	dir, err := os.MkdirTemp("", "api")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	weft := filepath.Join(dir, "weft.exe")
	if _, err := output(".", nil, "go", "build", "-buildvcs=false", "-o", weft, "./cmd/weft"); err != nil {
		return nil, err
	}
	complete := func(args ...string) ([]string, error) {
		offered, err := output(".", nil, weft, append([]string{"__completeNoDesc"}, args...)...)
		return offered[:max(len(offered)-1, 0)], err // the last line is for the shell
	}
	commands, err := complete("")
	for _, command := range commands {
		flags, err := complete(command, "-")
		if err != nil {
			return nil, err
		}
		for _, flag := range append(flags, "") {
			lines = append(lines, strings.TrimSpace("weft "+command+" "+flag))
		}
	}
	return lines, err
}

func settingFeatures() (lines []string) {
	for _, s := range setting.All() {
		if s.Name != "" {
			lines = append(lines, "setting "+s.Name)
		}
	}
	return lines
}

package main

import (
	"go/importer"
	"go/token"
	"io"
	"os"
	"regexp"
	"strings"
)

const module = "github.com/weft/weft"

// private matches the packages that promise nothing, by their paths within the module.
var private = regexp.MustCompile(`^(bench|cmd|examples|tests)(/|$)|(^|/)internal(/|$)`)

// goFeatures lists the public packages of the modules in those directories, as they are on Linux.
func goFeatures(dirs ...string) (lines []string, _ error) {
	for _, dir := range dirs {
		built, err := output(dir, []string{"GOOS=linux"}, "go", "list", "-export", "-deps", "-f", "{{.ImportPath}} {{.DepOnly}} {{.Export}}", "./...")
		if err != nil {
			return nil, err
		}
		files := make(map[string]string)
		var public []string
		for _, line := range built {
			fields := append(strings.SplitN(line, " ", 3), "")
			files[fields[0]] = fields[2]
			if fields[1] == "false" && !private.MatchString(shorten(fields[0])) {
				public = append(public, fields[0])
			}
		}
		packages := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(files[path]) })
		for _, path := range public {
			pkg, err := packages.Import(path)
			if err != nil {
				return nil, err
			}
			lines = append(lines, features(pkg)...)
		}
	}
	return lines, nil
}

func shorten(path string) string { return strings.TrimPrefix(path, module+"/") }

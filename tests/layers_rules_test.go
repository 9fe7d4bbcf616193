package tests

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// A package imports only from lower layers and from its own family:
//
//	cmd/*  examples/*  tests  bench  internal/perf    programs
//	ucpnet  rdmo  group  trace  ucpdebug  ucpprom     services
//	ucp                                               protocols
//	transports/*                                      transports
//	uct  uct/emulate  uct/ucttest                     ops table
//	am  atomics                                       vocabulary
//
// The rest of the top-level internal/ is machinery. Any layer may use it, and is
// answerable for what it imports in turn, which is at most the ops table.
type layer int

const (
	noLayer layer = iota
	machinery
	vocabulary
	opsTable
	transports
	protocols
	services
	programs
)

// under reports whether pkg is one of the roots or lies below one.
func under(pkg string, roots ...string) bool {
	return slices.ContainsFunc(roots, func(root string) bool { return strings.HasPrefix(pkg+"/", root+"/") })
}

// place finds a package, named by its path within the module. A directory called
// internal belongs with its parent; any other new package needs a line here.
func place(pkg string) (l layer, family string) {
	owner, _, _ := strings.Cut(pkg+"/", "/internal/")
	owner = strings.TrimSuffix(owner, "/")
	switch {
	case under(pkg, "cmd", "examples", "tests", "bench", "internal/perf"):
		return programs, "programs"
	case under(pkg, "internal", "transports/internal"):
		return machinery, "machinery"
	case under(owner, "transports") && strings.Count(owner, "/") == 1:
		return transports, owner
	}
	switch owner {
	case "am", "atomics":
		return vocabulary, owner
	case "uct", "uct/emulate", "uct/ucttest":
		return opsTable, "uct"
	case "ucp":
		return protocols, owner
	case "ucpnet", "rdmo", "group", "trace", "ucpdebug", "ucpprom":
		return services, owner
	}
	return noLayer, ""
}

// use is one file's import of a package of this module.
type use struct{ file, pkg string }

// graph holds the imports of each package's non-test files.
type graph map[string][]use

func (g graph) violations() (found []string) {
	for _, pkg := range slices.Sorted(maps.Keys(g)) {
		if l, _ := place(pkg); l == noLayer {
			found = append(found, pkg+" fits no layer")
			continue
		}
		for _, u := range g[pkg] {
			for _, target := range g.through(u.pkg, map[string]bool{}) {
				if !mayImport(pkg, u.file, target) {
					found = append(found, fmt.Sprintf("%s/%s must not depend on %s", pkg, u.file, target))
				}
			}
		}
	}
	return found
}

// through returns pkg or, if it is machinery, the layered packages that it leads to.
func (g graph) through(pkg string, seen map[string]bool) (targets []string) {
	if l, _ := place(pkg); l != machinery {
		return []string{pkg}
	}
	if !seen[pkg] {
		seen[pkg] = true
		for _, u := range g[pkg] {
			targets = append(targets, g.through(u.pkg, seen)...)
		}
	}
	return targets
}

func mayImport(pkg, file, target string) bool {
	from, family := place(pkg)
	to, targetFamily := place(target)
	switch {
	case from == machinery:
		return to <= opsTable
	case from == protocols && to == transports:
		return pkg == "ucp" && file == "defaults.go"
	}
	return to < from || family == targetFamily
}

// strangers returns those of ucp's outside dependencies that it may not have.
func strangers(packages []string) []string {
	return slices.DeleteFunc(packages, func(pkg string) bool {
		return under(pkg, module, "golang.org/x/sys", "go.uber.org/zap", "go.uber.org/multierr")
	})
}

var replaceDirective = regexp.MustCompile(`(?m)^\s*replace\b`)

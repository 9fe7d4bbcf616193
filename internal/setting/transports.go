package setting

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// spellings are the names that a list of transports takes whatever the candidates are, so that
// one setting can serve every build and program of a cluster. They include UCX's.
var spellings = map[string]string{
	"self": "self", "tcp": "tcp",
	"shm": "shm", "sm": "shm", "mm": "shm", "posix": "shm", "sysv": "shm",
	"rc": "rc", "ib": "rc", "rc_verbs": "rc", "rc_v": "rc", "rc_mlx5": "rc", "rc_x": "rc",
}

// builtIn are the transports that the spellings stand for.
var builtIn = slices.Compact(slices.Sorted(maps.Values(spellings)))

// ParseTransports is ParseFilter for a choice among candidates. The result has their own names.
func ParseTransports(text string, candidates []string) (Filter, error) {
	f, err := ParseFilter(text)
	for k, name := range f.Names {
		if f.Names[k] = strings.ToLower(name); slices.Contains(candidates, f.Names[k]) {
			continue
		}
		if f.Names[k] = spellings[f.Names[k]]; f.Names[k] == "" {
			others := slices.DeleteFunc(slices.Sorted(maps.Keys(spellings)), func(s string) bool { return slices.Contains(candidates, s) })
			return Filter{}, fmt.Errorf("unknown transport %q; there are %s, and these names are taken too: %s",
				name, strings.Join(candidates, ", "), strings.Join(others, ", "))
		}
	}
	return f, err
}

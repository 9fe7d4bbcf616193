package setting

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// Filter picks names: those on a list or, after "^", all but those. The zero
// Filter picks all.
type Filter struct {
	Names  []string
	Except bool
}

// ParseFilter reads "a,b" or "^a,b". Spaces around names do not count, and an
// empty string or "all" picks all.
func ParseFilter(s string) (Filter, error) {
	s = strings.TrimSpace(s)
	if s == "" || strings.EqualFold(s, "all") {
		return Filter{}, nil
	}
	var f Filter
	s, f.Except = strings.CutPrefix(s, "^")
	for name := range strings.SplitSeq(s, ",") {
		switch name = strings.TrimSpace(name); {
		case name == "":
			return Filter{}, errors.New("a name is empty")
		case strings.Contains(name, "^"):
			return Filter{}, errors.New(`"^" may stand only at the start, where it applies to the whole list`)
		}
		f.Names = append(f.Names, name)
	}
	return f, nil
}

// Picks reports whether f lets name through, in any case. A device on the list stands for all
// its ports: "mlx5_0" for "mlx5_0:1".
func (f Filter) Picks(name string) bool {
	device, _, _ := strings.Cut(name, ":")
	names := func(listed string) bool { return strings.EqualFold(listed, name) || strings.EqualFold(listed, device) }
	return len(f.Names) == 0 || slices.ContainsFunc(f.Names, names) != f.Except
}

// ParseSize reads a number of bytes, in any case: "4096", "256k", "1MiB" or
// "inf". Each unit is 1024 times the last.
func ParseSize(s string) (int, error) {
	s = strings.ToLower(strings.TrimSpace(s))
	if s == "inf" {
		return math.MaxInt, nil
	}
	unit := strings.TrimLeft(s, "0123456789")
	n, err := strconv.Atoi(strings.TrimSuffix(s, unit))
	shift, known := shifts[strings.TrimSpace(unit)]
	switch {
	case errors.Is(err, strconv.ErrRange) || n > math.MaxInt>>shift:
		return 0, fmt.Errorf("size is over %d bytes", math.MaxInt)
	case err != nil || !known:
		return 0, errors.New(`want a size such as 4096, 256k, 1m or "inf"`)
	}
	return n << shift, nil
}

var shifts = map[string]int{
	"": 0, "b": 0,
	"k": 10, "kb": 10, "kib": 10,
	"m": 20, "mb": 20, "mib": 20,
	"g": 30, "gb": 30, "gib": 30,
}

package setting

import (
	"math"
	"os"
	"slices"
	"strings"
)

const prefix = "WEFT_"

// Unknown returns the names of the environment's variables that look like weft's, and are not.
func Unknown() (names []string) {
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		if strings.HasPrefix(strings.ToUpper(name), prefix) && !slices.ContainsFunc(All(), func(s *Setting) bool { return s.Name == name }) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// ucxNames are what users of UCX would write, where that is far from weft's name.
var ucxNames = map[string]*Setting{"WEFT_TLS": &Transports.Setting, "WEFT_NET_DEVICES": &Devices.Setting}

// Nearest returns the variable that a mistaken name is most like.
func Nearest(name string) (nearest string) {
	name = strings.ToUpper(name)
	if s := ucxNames[name]; s != nil {
		return s.Name
	}
	least := math.MaxInt
	for _, s := range All() {
		if d := distance(name, s.Name); s.Name != "" && d < least {
			least, nearest = d, s.Name
		}
	}
	return nearest
}

// distance prices the edits that turn a into b. A name is more often cut short than misspelt,
// so a missing letter costs less than a wrong or stray one.
func distance(a, b string) int {
	const missing, wrong = 1, 3
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j * missing
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] += wrong
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal += wrong
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+missing, row[j+1]+wrong)
		}
	}
	return row[len(b)]
}

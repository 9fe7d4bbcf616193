// Api holds the code to api.txt, the listing of all that weft promises to keep: the Go API of
// the public packages, the commands and flags of cmd/weft, and the settings.
//
//	go run ./tests/api          fails if a listed line is gone, or a new one is not listed
//	go run ./tests/api -update  adds the new ones; it never takes a line out
//
// Run it at the root of the repository.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"slices"
	"strings"
)

const listing = "api.txt"

func main() {
	update := flag.Bool("update", false, "add what is new to "+listing)
	flag.Parse()
	if err := run(*update); err != nil {
		log.SetFlags(0)
		log.Fatal(err)
	}
}

func run(update bool) error {
	text, err := os.ReadFile(listing)
	if err != nil {
		return err
	}
	present, err := goFeatures(".", "ucpprom")
	if err != nil {
		return err
	}
	commands, err := commandFeatures()
	if err != nil {
		return err
	}
	listed := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' })
	broken, added := compare(listed, slices.Concat(present, commands, settingFeatures()))
	var errs []error
	if len(broken) > 0 {
		errs = append(errs, fmt.Errorf("incompatible change: programs may rely on these lines of %s:\n\t%s", listing, strings.Join(broken, "\n\t")))
	}
	if update {
		all := slices.Sorted(slices.Values(slices.Concat(listed, added)))
		errs = append(errs, os.WriteFile(listing, []byte(strings.Join(all, "\n")+"\n"), 0o644))
	} else if len(added) > 0 {
		errs = append(errs, fmt.Errorf("these are new; if they are to be promised for ever, run with -update:\n\t%s", strings.Join(added, "\n\t")))
	}
	return errors.Join(errs...)
}

func compare(listed, present []string) (broken, added []string) {
	only := func(in, notIn []string) []string {
		return slices.DeleteFunc(slices.Clone(in), func(line string) bool { return slices.Contains(notIn, line) })
	}
	return only(listed, present), only(present, listed)
}

// output runs a program, with more in its environment, and returns its lines.
func output(dir string, env []string, program string, args ...string) ([]string, error) {
	cmd := exec.Command(program, args...)
	var stderr strings.Builder
	cmd.Dir, cmd.Env, cmd.Stderr = dir, append(os.Environ(), env...), &stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%v: %w\n%s", cmd, err, &stderr)
	}
	return strings.Split(strings.TrimSpace(string(out)), "\n"), nil
}

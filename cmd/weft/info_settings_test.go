package main

import (
	"go/scanner"
	"go/token"
	"io/fs"
	"os"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/internal/ticket"
	"github.com/weft/weft/ucp"
)

func infoFindSetting(t *testing.T, r infoReport, variable string) infoSetting {
	t.Helper()
	return infoFind(t, r.Settings, func(s infoSetting) bool { return s.Variable == variable })
}

// infoNamesInSource returns what the strings of the library and the command, for every system,
// have of weft's variables, each with a file that has it.
func infoNamesInSource(t *testing.T) map[string]string {
	variable, root, found := regexp.MustCompile(`WEFT_[A-Z0-9_]*`), os.DirFS("../.."), map[string]string{}
	// The last two name the prefix, and variables that do not exist.
	exempt := []string{".git", "tests", "bench", "examples", "internal/testenv", "internal/setting/unknown.go"}
	require.NoError(t, fs.WalkDir(root, ".", func(name string, d fs.DirEntry, err error) error {
		switch {
		case err == nil && d.IsDir() && slices.Contains(exempt, name):
			return fs.SkipDir
		case err != nil || path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go") || slices.Contains(exempt, name):
			return err
		}
		source, err := fs.ReadFile(root, name)
		var s scanner.Scanner
		s.Init(token.NewFileSet().AddFile(name, -1, len(source)), source, nil, 0)
		for _, kind, text := s.Scan(); kind != token.EOF; _, kind, text = s.Scan() {
			if kind == token.STRING {
				for _, v := range variable.FindAllString(text, -1) {
					found[v] = name
				}
			}
		}
		return err
	}))
	return found
}

func TestInfoListsEveryVariableAndField(t *testing.T) {
	infoSetenv(t)
	var variables, fields, wantFields []string
	for _, s := range infoJSON(t, 0).Settings {
		if s.Variable != "" {
			variables = append(variables, s.Variable)
		}
		if s.Field != "" {
			fields = append(fields, s.Field)
		}
	}
	inSource := infoNamesInSource(t)
	for name, file := range inSource {
		assert.Contains(t, variables, name, "%s names it: declare it in internal/setting, and add it to All", file)
	}
	assert.Len(t, variables, len(inSource))

	for f := range reflect.TypeFor[ucp.Config]().Fields() {
		wantFields = append(wantFields, f.Name)
	}
	assert.ElementsMatch(t, wantFields, fields)
}

func TestInfoGivesValuesAndSources(t *testing.T) {
	members := strings.Repeat("127.0.0.1:7000,", 10)
	infoSetenv(t, "WEFT_RC_SL=3", "WEFT_RC_MTU=", "WEFT_GROUP_MEMBERS="+members)
	r := infoJSON(t, 0)
	for variable, want := range map[string][3]string{
		"WEFT_RC_SL":      {"3", "environment", "0"},
		"WEFT_RC_MTU":     {"the port's", "default", "the port's"},
		"WEFT_RC_TIMEOUT": {"14", "default", "14"},
	} {
		s := infoFindSetting(t, r, variable)
		assert.Equal(t, want, [3]string{s.Value, string(s.Source), s.Default})
	}
	assert.Empty(t, r.Unknown)
	stdout, _, _ := weft(t, "info")
	assert.Contains(t, stdout, "\nWEFT_GROUP_MEMBERS="+members+"\n")
}

func TestInfoShowsEveryMalformedValueAndTheRest(t *testing.T) {
	infoSetenv(t)
	for _, s := range infoJSON(t, 0).Settings {
		if s.Variable == "" || s.Variable == "WEFT_GROUP_JOB" { // which takes any text
			continue
		}
		infoSetenv(t, s.Variable+"=x,,y")
		r := infoJSON(t, exitFailure)
		assert.NotEmpty(t, infoFindSetting(t, r, s.Variable).Error, s.Variable)
		assert.Equal(t, 1, strings.Count(r.Error, s.Variable+`="x,,y": `), r.Error)
		infoFindTransport(t, r, "self")
	}

	infoSetenv(t, "WEFT_RNDV_THRESH=plenty\x1b[2J", "WEFT_TCP_CONNECTIONS=9")
	stdout, stderr, status := weft(t, "info")
	assert.Equal(t, exitFailure, status)
	assert.Regexp(t, `(?m)^WEFT_RNDV_THRESH +plenty\S* +environment +malformed: want a size`, stdout)
	assert.Contains(t, stdout, "\ntcp: WEFT_TCP_CONNECTIONS=\"9\": want a number from 1 to 8")
	assert.Regexp(t, "WEFT_RNDV_THRESH.*WEFT_TCP_CONNECTIONS", stderr)
	assert.NotContains(t, stdout+stderr, "\x1b")
}

func TestInfoPointsOutAnUnknownVariable(t *testing.T) {
	infoSetenv(t, "WEFT_TRANSPORT=tcp")
	assert.Equal(t, []infoUnknown{{"WEFT_TRANSPORT", "WEFT_TRANSPORTS"}}, infoJSON(t, 0).Unknown)
	stdout, _, _ := weft(t, "info")
	assert.Regexp(t, "unknown: WEFT_TRANSPORT is set.*nearest is WEFT_TRANSPORTS\n", stdout)
}

func TestInfoKeepsSecrets(t *testing.T) {
	misplaced := ticket.New(nil).Text()
	infoSetenv(t, "WEFT_GROUP_JOB=hush", "WEFT_GROUP_JBO=hush", "WEFT_GROUP_ROOT="+misplaced, "WEFT_TRANSPORTS="+misplaced)
	for _, args := range [][]string{{"info"}, {"info", "--json"}, {"info", misplaced}, {"info", "--ticket-file", misplaced}} {
		stdout, stderr, status := weft(t, args...)
		assert.Equal(t, exitFailure, status)
		assert.NotContains(t, stdout+stderr, "hush")
		assert.NotContains(t, stdout+stderr, misplaced[len(misplaced)/2:])
	}
	s := infoFindSetting(t, infoJSON(t, exitFailure), "WEFT_GROUP_JOB")
	assert.Equal(t, []string{"(hidden)", "environment"}, []string{s.Value, string(s.Source)})
}

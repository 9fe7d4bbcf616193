// Package cure lets an error carry what a user can do about it.
package cure

import (
	"slices"
	"strings"
)

type curable struct {
	error
	advice string
}

func (c *curable) Unwrap() error { return c.error }

// With returns err, which is not nil, with the same text and with advice, an imperative clause.
func With(err error, advice string) error { return &curable{err, advice} }

// All returns the advice for each of err's causes, once. Advice overrules any that it wraps.
func All(err error) []string { return collect(nil, err) }

// Of is All in one line.
func Of(err error) string { return strings.Join(All(err), "; ") }

func collect(found []string, err error) []string {
	switch err := err.(type) { //nolint:errorlint // this is the walk that errors.As would stop early
	case *curable:
		if !slices.Contains(found, err.advice) {
			return append(found, err.advice)
		}
	case interface{ Unwrap() error }:
		return collect(found, err.Unwrap())
	case interface{ Unwrap() []error }:
		for _, cause := range err.Unwrap() {
			found = collect(found, cause)
		}
	}
	return found
}

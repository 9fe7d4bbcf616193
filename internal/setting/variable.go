// Package setting is the one list of weft's settings, and parses what users type into a
// Config or the environment. The library reads its variables through it, and "weft info"
// prints it.
package setting

import (
	"fmt"
	"os"
)

// Setting is a variable of the environment, a field of ucp.Config, or both.
type Setting struct {
	Name    string // of the variable; empty if there is none
	Field   string // of ucp.Config; empty if there is none
	Default string // as a user would say it
	Meaning string
	Secret  bool // its value must never be shown

	check func() error
}

// Text returns the variable's value, which is empty if it is not set.
func (s *Setting) Text() string {
	if s.Name == "" {
		return ""
	}
	return os.Getenv(s.Name)
}

// Check returns the *Error that reading the variable gives, if any.
func (s *Setting) Check() error {
	if s.check == nil {
		return nil
	}
	return s.check()
}

// Variable is a setting that the environment can give.
type Variable[T any] struct {
	Setting
	parse func(text string) (T, error) // gives the default for an empty text
}

func declare[T any](s Setting, parse func(string) (T, error)) *Variable[T] {
	v := &Variable[T]{s, parse}
	v.check = func() error {
		_, err := v.Get()
		return err
	}
	return v
}

// Get returns the environment's value, or else the default. Its error is an *Error.
func (v *Variable[T]) Get() (T, error) {
	origin := v.Origin("")
	value, err := v.parse(origin.Text)
	if err != nil {
		var zero T
		return zero, &Error{origin, err}
	}
	return value, nil
}

// Origin is a text, and the variable or field that gave it.
type Origin struct{ Name, Text string }

func (o Origin) String() string { return fmt.Sprintf("%s=%q", o.Name, o.Text) }

// Origin returns the field's value, or the variable's if that is empty.
func (s *Setting) Origin(field string) Origin {
	if field != "" {
		return Origin{"Config." + s.Field, field}
	}
	return Origin{s.Name, s.Text()}
}

// Error is a malformed value.
type Error struct {
	Origin Origin
	Err    error
}

func (e *Error) Error() string { return fmt.Sprintf("%v: %v", e.Origin, e.Err) }
func (e *Error) Unwrap() error { return e.Err }

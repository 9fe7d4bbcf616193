package main

import (
	"errors"

	"github.com/weft/weft/internal/setting"
)

type infoSource string

const (
	infoDefault     infoSource = "default"
	infoEnvironment infoSource = "environment"
)

type infoSetting struct {
	Variable string     `json:"variable,omitempty"`
	Field    string     `json:"field,omitempty"` // of ucp.Config
	Value    string     `json:"value"`
	Source   infoSource `json:"source"`
	Default  string     `json:"default"`
	Meaning  string     `json:"meaning"`
	Error    string     `json:"error,omitempty"`
}

// infoUnknown is a variable that nothing reads. Its value is left out: it may be a secret
// under a misspelt name.
type infoUnknown struct {
	Variable string `json:"variable"`
	Nearest  string `json:"nearest"`
}

// addSettings returns the errors of those that are malformed.
func (r *infoReport) addSettings() error {
	var errs []error
	for _, s := range setting.All() {
		row := infoSetting{Variable: s.Name, Field: s.Field, Value: s.Default, Source: infoDefault, Default: s.Default, Meaning: s.Meaning}
		if text := s.Text(); text != "" {
			if row.Value, row.Source = infoText(text), infoEnvironment; s.Secret {
				row.Value = "(hidden)"
			}
		}
		if malformed, ok := errors.AsType[*setting.Error](s.Check()); ok {
			row.Error, errs = infoText(malformed.Err.Error()), append(errs, malformed)
		}
		r.Settings = append(r.Settings, row)
	}
	for _, name := range setting.Unknown() {
		r.Unknown = append(r.Unknown, infoUnknown{infoText(name), setting.Nearest(name)})
	}
	return errors.Join(errs...)
}

package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/weft/weft/internal/cure"
	"github.com/weft/weft/internal/setting"
)

// infoSkip is a transport that is passed over, or only one of its devices or features.
type infoSkip struct {
	Transport string `json:"transport"`
	Device    string `json:"device,omitempty"`
	Feature   string `json:"feature,omitempty"`
	Reason    string `json:"reason"`
	Cure      string `json:"cure,omitempty"`
}

// newInfoSkip drops what the reason says for the sake of other contexts.
func newInfoSkip(transport, device string, reason error) infoSkip {
	text := strings.TrimPrefix(reason.Error(), transport+": ")
	text = strings.TrimSuffix(text, ": "+errors.ErrUnsupported.Error())
	return infoSkip{Transport: transport, Device: infoText(device), Reason: infoText(text), Cure: cure.Of(reason)}
}

// infoList is a variable that allows some names.
type infoList struct {
	setting.Filter
	origin setting.Origin
}

// newInfoList allows every name if v is malformed, so that the rest can still be shown.
func newInfoList(v *setting.Variable[setting.Filter]) infoList {
	f, _ := v.Get()
	return infoList{f, v.Origin("")}
}

// refusal is the reason, with its cure, for a name that l does not pick.
func (l infoList) refusal() error {
	advice := "add it to " + l.origin.Name + ", or unset that"
	if l.Except {
		advice = "take it out of " + l.origin.Name
	}
	return cure.With(fmt.Errorf("not allowed by %v", l.origin), advice)
}

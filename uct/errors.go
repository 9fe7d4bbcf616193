package uct

import "errors"

// These three are outcomes, not failures. They are returned bare: compare with ==.
var (
	// ErrNoResource means that nothing was sent: make progress, then retry.
	ErrNoResource = errors.New("no room to send")
	// ErrInProgress means that the operation's Completion will fire.
	ErrInProgress = errors.New("operation in progress")
	// ErrBusy means that there is no reason to wait.
	ErrBusy = errors.New("busy")
)

// These come wrapped with their context: use errors.Is.
var (
	// ErrTooLarge reports a send over a limit in IfaceAttr. The endpoint stays usable.
	ErrTooLarge = errors.New("over the transport's limit")
	// ErrProtocol reports bytes from a peer that the format does not allow.
	ErrProtocol = errors.New("protocol violation")
)

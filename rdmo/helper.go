package rdmo

import (
	"fmt"

	"github.com/weft/weft/internal/label"
	"github.com/weft/weft/ucp"
)

const maxApplications = 1024

// HelperOptions says where a Helper listens. Each is a host:port; if it is empty, no port is
// opened, and peers come over the transports that need none.
type HelperOptions struct {
	// Addr is for initiators, who need an invitation.
	Addr string
	// ControlAddr is for applications. Anyone who can reach it may be one, unless TLS checks clients.
	ControlAddr string
}

// Helper serves the Targets of applications in other processes. It reaches each one's regions
// only by that application's own connection, and for its own queues.
type Helper struct {
	desk    *desk
	control server
}

// NewHelper starts a Helper, which listens and serves in scopes of w. An application that is
// stopped for longer than w's PeerTimeout loses its Target.
func NewHelper(w *ucp.Worker, o HelperOptions) (*Helper, error) {
	d, err := newDesk(w, o.Addr)
	if err != nil {
		return nil, wrap("listen", err)
	}
	h := &Helper{desk: d}
	h.control.begin = func(c *session) bool {
		c.desk, c.space = d, d.newSpace()
		h.control.running.Go(func() {
			label.RDMO.Take()
			<-c.ctx.Done()
			d.leave(c.space)
		})
		return true
	}
	if err := h.control.listen(w, o.ControlAddr, h.check); err != nil {
		d.close()
		return nil, wrap("listen", err)
	}
	return h, nil
}

func (h *Helper) check(payload []byte) error {
	_, err := parseGreeting(roleApplication, payload)
	if err == nil && h.control.count() >= maxApplications {
		err = fmt.Errorf("the helper serves %d applications already", maxApplications)
	}
	return err
}

// String keeps the helper's secrets out of what prints it.
func (*Helper) String() string { return "rdmo helper" }

// Ticket is what applications pass to [Offload]. It holds a secret.
func (h *Helper) Ticket() string { return h.control.listener.Ticket() }

// Close ends every Target that h serves. It may be called again.
func (h *Helper) Close() error {
	h.control.close()
	h.desk.close()
	return nil
}

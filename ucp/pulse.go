package ucp

import (
	"fmt"
	"time"

	"github.com/weft/weft/internal/label"
	"github.com/weft/weft/internal/wire"
)

const (
	// minBeat bounds how often a peer can make this worker send heartbeats.
	minBeat = 5 * time.Millisecond
	// checksPerTimeout is how often within PeerTimeout silence is looked for.
	checksPerTimeout = 8
)

// pulse is a worker's one timer. It sends heartbeats, and ends silent endpoints
// and stalled handshakes. It runs only while there are any.
type pulse struct {
	timer  *time.Timer
	period time.Duration // zero while stopped
	last   time.Time
}

// vitals is an endpoint's part in the pulse.
type vitals struct {
	beat      time.Duration // a third of the peer's timeout; zero if it has none
	sinceBeat time.Duration
	parting   time.Duration // since the endpoint ended
}

// heartbeat is a lane's part. Each has its own, since one may fall silent alone.
type heartbeat struct {
	heard   bool // a message came since the last pulse
	silence time.Duration
	ping    latest
}

func (e *Endpoint) startVitals(peerTimeout time.Duration) {
	if peerTimeout > 0 {
		e.beat = max(peerTimeout/3, minBeat)
	}
	e.worker.pulseWithin(e.beat)
	e.worker.pulseWithin(e.worker.cfg.timeout / checksPerTimeout)
}

// pulseWithin has the next pulse come at most d after the last. Zero asks for none.
func (w *Worker) pulseWithin(d time.Duration) {
	p := &w.pulse
	if d == 0 || p.period != 0 && p.period <= d {
		return
	}
	if p.period == 0 {
		p.last = time.Now()
	}
	p.period = d
	if left := d - time.Since(p.last); p.timer == nil {
		p.timer = time.AfterFunc(left, w.root.beat)
	} else {
		p.timer.Reset(left)
	}
}

func (p *pulse) stop() {
	if p.period = 0; p.timer != nil {
		p.timer.Stop()
	}
}

func (w *Worker) beat() {
	label.Pulse.Take()
	w.engine.Lock()
	defer w.engine.Unlock()
	period := w.pulse.period
	if period == 0 {
		return
	}
	// A pulse that is very late means that this process was stopped, which is not
	// the peers' silence.
	elapsed := time.Since(w.pulse.last)
	counted := min(elapsed, period+period/2)
	w.pulse.period = 0
	w.markTime()
	for e := w.endpoints.Front(); e != nil; {
		next := e.inWorker.Next()
		if !e.lane.closed {
			e.beatOnce(elapsed, period)
			e.checkSilence(counted)
			e.checkParting(counted)
		}
		e = next
	}
	w.expireAdmissions(counted)
}

// beatOnce sends a heartbeat if one would be overdue by the next pulse.
func (e *Endpoint) beatOnce(elapsed, period time.Duration) {
	if e.beat == 0 || e.err != nil {
		return
	}
	if e.sinceBeat += elapsed; e.sinceBeat > e.beat-period {
		e.sinceBeat = 0
		for _, l := range e.lanes {
			l.ping.owe(l, wire.IDPing, 0)
		}
	}
	e.worker.pulseWithin(e.beat)
}

func (e *Endpoint) checkSilence(elapsed time.Duration) {
	timeout := e.worker.cfg.timeout
	for _, l := range e.lanes {
		if l.silence += elapsed; l.heard {
			l.heard, l.silence = false, 0
		}
		if timeout > 0 && l.silence >= timeout {
			l.fail(fmt.Errorf("silent for %v, the PeerTimeout", timeout))
		}
	}
	e.worker.pulseWithin(timeout / checksPerTimeout)
}

// partingLimit bounds how long the lane of an ended endpoint is kept for a peer
// that is not silent, and yet does not finish closing.
func (w *Worker) partingLimit() time.Duration { return max(w.cfg.timeout, time.Minute) }

func (e *Endpoint) checkParting(elapsed time.Duration) {
	if e.err == nil {
		return
	}
	limit := e.worker.partingLimit()
	if e.parting += elapsed; e.parting >= limit {
		e.lose(fmt.Errorf("the peer did not finish closing within %v", limit))
		return
	}
	e.worker.pulseWithin(limit / checksPerTimeout)
}

// Package spin serves loops that wait without sleeping.
package spin

import (
	"runtime"
	"sync"
	"time"

	"github.com/weft/weft/internal/cpu"
	"github.com/weft/weft/internal/cycles"
)

const turnsPerLook = 16 // at the clock

var patience = sync.OnceValue(func() cycles.Count { return cycles.In(50 * time.Microsecond) })

// Pacer tells a wait when to do what is too dear for every turn. The zero Pacer
// begins a wait.
type Pacer struct {
	turns uint
	since cycles.Count
}

// Due follows a turn that found nothing. It is true about every 50 µs.
func (p *Pacer) Due() bool {
	cpu.Pause()
	if p.turns++; p.turns%turnsPerLook != 0 {
		return false
	}
	now := cycles.Now()
	due := p.turns > turnsPerLook && now-p.since >= patience()
	if due || p.turns == turnsPerLook {
		p.since = now
	}
	return due
}

// Yield lets other goroutines and threads run. The peer may need this very core.
func Yield() {
	runtime.Gosched()
	yieldCore()
}

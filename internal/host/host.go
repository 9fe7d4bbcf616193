// Package host tells one running kernel from another.
package host

import (
	"crypto/sha256"
	"os"
	"sync"
)

// ID is equal in processes that run on the same kernel. It is a hint for choosing
// what to try, never proof. The zero ID is unknown.
type ID [16]byte

// Local returns this host's ID.
var Local = sync.OnceValue(func() ID {
	boot, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil {
		return ID{}
	}
	sum := sha256.Sum256(append(boot, "weft"...))
	return ID(sum[:])
})

// Foreign reports whether id is known to be another host's.
func (id ID) Foreign() bool {
	return id != ID{} && Local() != ID{} && id != Local()
}

package shm

import (
	"math/bits"
	"sync"

	"golang.org/x/sys/unix"
)

// usage counts mapped regions. A peer chooses their sizes, and a sparse one costs it nothing,
// while a Go process that runs out of addresses or of mappings dies.
type usage struct {
	regions int
	bytes   int64
}

var endpointQuota, processQuota = quotasFor(addressBits())

// quotasFor gives a process half of Linux's default vm.max_map_count and a quarter of its
// addresses, and an endpoint an eighth of that.
func quotasFor(addressBits int) (ofEndpoint, ofProcess usage) {
	ofProcess = usage{regions: 32768, bytes: 1 << min(addressBits, usualAddressBits) / 4}
	return usage{ofProcess.regions / 8, ofProcess.bytes / 8}, ofProcess
}

// usualAddressBits is amd64's. A kernel for arm64 may be built with as few as 39.
const usualAddressBits = 47

// addressBits goes by the first stack, which the kernel puts at the top of the addresses.
func addressBits() int {
	const atRandom = 25      // points into that stack
	vector, _ := unix.Auxv() // a library that C has loaded may have none
	for _, entry := range vector {
		if entry[0] == atRandom {
			return bits.Len(uint(entry[1]))
		}
	}
	return usualAddressBits
}

// process is the sum of every endpoint's usage.
var process struct {
	sync.Mutex
	usage
}

func (u *usage) fits(size int64, quota usage) bool {
	return size >= 0 && u.regions < quota.regions && size <= quota.bytes-u.bytes
}

func (u *usage) add(regions int, bytes int64) { u.regions, u.bytes = u.regions+regions, u.bytes+bytes }

// take counts one more region for an endpoint, if both quotas have room for it.
func (u *usage) take(size int64) bool {
	process.Lock()
	defer process.Unlock()
	if !u.fits(size, endpointQuota) || !process.fits(size, processQuota) {
		return false
	}
	u.add(1, size)
	process.add(1, size)
	return true
}

// give undoes a take.
func (u *usage) give(size int64) {
	process.Lock()
	defer process.Unlock()
	u.add(-1, -size)
	process.add(-1, -size)
}

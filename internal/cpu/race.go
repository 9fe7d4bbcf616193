//go:build race && amd64 && !purego

package cpu

const raceEnabled = true

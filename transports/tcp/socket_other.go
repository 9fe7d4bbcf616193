//go:build !linux

package tcp

var newDriver = newPumpDriver

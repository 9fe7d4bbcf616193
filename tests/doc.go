// Package tests checks weft from outside: package ucp's documented behaviour over
// every transport, within one process and between real ones, a program in another
// module, and the layering of the packages.
//
// All traffic stays on loopback. Time limits are watchdogs, not measurements. A
// random test logs its seed; to use that seed again, pass -seed:
//
//	go test ./tests -run TestCancelledSendRacesMatch -seed 12345
package tests
